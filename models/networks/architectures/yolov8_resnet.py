"""YOLOv8 for real defects of many sizes: three levels, on a frozen ResNet-18 from ImageNet.

`CLASS_AGNOSTIC` only finds defects, and the classifier names them. Sites that have different
classes then train one row towards one goal, and GroupNorm leaves no statistics to disagree about.
"""

from dataclasses import replace
from typing import Any

from models.networks.architectures.base import Architecture

_LAYERS: dict[str, Any] = {
    "activation": "torch.nn.ReLU()",
    "reg_max": 12,
    "backbone": [
        # Three stand-ins with the widths and strides of the parts of ResNet that replace them.
        [-1, 1, "Conv", [64, 1, 4]],
        [-1, 1, "Conv", [128, 1, 2]],
        [-1, 1, "Conv", [256, 1, 2]],
        [1, 1, "Conv", [48, 1, 1]],
        [2, 1, "Conv", [96, 1, 1]],
        [-1, 1, "Conv", [128, 3, 2]],
        [-1, 1, "C2f", [128, True]],
        [-1, 1, "SPPF", [128, 5]],
    ],
    "head": [
        [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
        [[-1, 4], 1, "Concat", [1]],
        [-1, 1, "C2f", [96]],
        [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
        [[-1, 3], 1, "Concat", [1]],
        [-1, 1, "C2f", [48]],
        [-1, 1, "Conv", [48, 3, 2]],
        [[-1, 10], 1, "Concat", [1]],
        [-1, 1, "C2f", [96]],
        [-1, 1, "Conv", [96, 3, 2]],
        [[-1, 7], 1, "Concat", [1]],
        [-1, 1, "C2f", [128]],
        [[13, 16, 19], 1, "Detect", ["nc"]],
    ],
}


def _use_frozen_resnet(network: Any) -> None:
    from models.networks.frozen_resnet import install_stages  # It loads PyTorch.

    install_stages(network)


def _use_frozen_resnet_and_group_norm(network: Any) -> None:
    from models.networks.group_norm import use_group_norm  # It loads PyTorch.

    _use_frozen_resnet(network)
    use_group_norm(network)


ARCHITECTURE = Architecture(
    "yolov8-resnet",
    _LAYERS,
    stride=32,
    crop=192,
    batch=8,
    learning_rate=0.003,
    pretrained=True,
    adapt=_use_frozen_resnet,
)
CLASS_AGNOSTIC = replace(
    ARCHITECTURE,
    name="yolov8-agnostic",
    class_agnostic=True,
    adapt=_use_frozen_resnet_and_group_norm,
)
