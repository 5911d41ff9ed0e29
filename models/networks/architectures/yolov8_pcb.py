"""YOLOv8 for small defects on a CPU: one detection level, at stride 8, and an edge stem."""

from typing import Any

from models import STARTER
from models.networks.architectures.base import Architecture

# The stages that only large objects need are left out. Widths are multiples of 16, which CPU
# kernels want, and the two fine stages use plain bottlenecks, as C2f's copies dominate there.
_LAYERS: dict[str, Any] = {
    "activation": "torch.nn.ReLU()",
    "reg_max": 8,
    "backbone": [
        [-1, 1, "Conv", [16, 3, 2]],
        [-1, 1, "Conv", [32, 3, 2]],
        [-1, 1, "Bottleneck", [32]],
        [-1, 1, "Conv", [64, 3, 2]],
        [-1, 1, "Bottleneck", [64]],
        [-1, 1, "Conv", [64, 3, 2]],
        [-1, 2, "C2f", [64, True]],
    ],
    "head": [
        [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
        [[-1, 4], 1, "Concat", [1]],
        [-1, 1, "Conv", [32, 1, 1]],
        [[-1], 1, "Detect", ["nc"]],
    ],
}


def _use_edge_stem(network: Any) -> None:
    from models.networks.stem import make_edge_stem  # It loads PyTorch, which inspecting must not.

    make_edge_stem(network.model[0])


ARCHITECTURE = Architecture(
    "yolov8-pcb",
    _LAYERS,
    stride=16,
    crop=96,
    batch=16,
    learning_rate=0.004,
    multi_level=False,
    takes_golden=True,
    adapt=_use_edge_stem,
    starter=STARTER,
)
