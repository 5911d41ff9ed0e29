"""ResNet-18's first stages as an ONNX graph of patch features, built without PyTorch.

As in PatchCore (Roth et al., 2022), a feature is the stages' output, averaged over 3x3
cells. Each stage is normalised apart, so that none outweighs the others.
"""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from boards.images import Image
from models.backbone.weights import BACKBONE, IMAGENET_MEAN_RGB, IMAGENET_STD_RGB, Tensors, folded
from models.errors import ModelError
from models.runtimes import open_session

STRIDE = 8
_STAGES = 3
Features = NDArray[np.float32]
"""(H / STRIDE, W / STRIDE, channels), each cell of length 1."""

_IMAGENET_MEAN_BGR = IMAGENET_MEAN_RGB[::-1] * 255
_IMAGENET_STD_BGR = IMAGENET_STD_RGB[::-1] * 255


_shared_session = lru_cache(maxsize=2)(open_session)
"""Every reference holds the same graph, so a change of product need not open it again.

Panels use a second, single-threaded session.
"""


class Backbone:
    """Runs a graph from `build_graph`."""

    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self._session = _shared_session(graph, threads)

    def __call__(self, image: Image) -> Features:
        """`image` is BGR, with sides that are multiples of 16."""
        features: Features = self._session.run(None, {"image": image[None]})[0][0]
        return features


def build_graph(weights: Path) -> bytes:
    """An ONNX model of the first three stages, from the weights as timm publishes them."""
    try:
        return _Builder(load_file(weights)).model()
    except (SafetensorError, KeyError, ValueError) as error:
        raise ModelError(f"{weights}: these are not the weights of {BACKBONE}") from error


class _Builder:
    def __init__(self, tensors: Tensors) -> None:
        import onnx  # only teaching needs it

        self._onnx = onnx
        self._tensors = tensors
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def model(self) -> bytes:
        helper, types = self._onnx.helper, self._onnx.TensorProto
        x = self._node("Cast", self._node("Transpose", "image", perm=[0, 3, 1, 2]), to=types.FLOAT)
        x = self._node("Sub", x, self._constant(_IMAGENET_MEAN_BGR[:, None, None]))
        x = self._node("Div", x, self._constant(_IMAGENET_STD_BGR[:, None, None]))
        x = self._node("Relu", self._convolution(x, "conv1", "bn1", 2))
        x = self._node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        outputs = []
        for stage in range(1, _STAGES + 1):
            x = self._block(x, f"layer{stage}.0.", 1 if stage == 1 else 2)
            x = self._block(x, f"layer{stage}.1.", 1)
            outputs.append(self._patches(x, stage))
        joined = self._node("Concat", *outputs, axis=3)
        output = self._node("Div", joined, self._constant(np.sqrt(_STAGES)))
        graph = helper.make_graph(
            self._nodes,
            "patch_features",
            [helper.make_tensor_value_info("image", types.UINT8, [1, "height", "width", 3])],
            [helper.make_tensor_value_info(output, types.FLOAT, [1, None, None, None])],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
        )

    def _patches(self, x: str, stage: int) -> str:
        if stage == 1:
            x = self._node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
        elif stage == 3:
            x = self._node("Resize", x, "", self._constant([1, 1, 2, 2]), mode="linear")
        x = self._node("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4)
        x = self._node("Transpose", x, perm=[0, 2, 3, 1])
        return self._node("LpNormalization", x, axis=3)

    def _block(self, x: str, prefix: str, stride: int) -> str:
        y = self._node("Relu", self._convolution(x, prefix + "conv1", prefix + "bn1", stride))
        y = self._convolution(y, prefix + "conv2", prefix + "bn2", 1)
        if stride > 1:
            x = self._convolution(x, prefix + "downsample.0", prefix + "downsample.1", stride)
        return self._node("Relu", self._node("Add", x, y))

    def _convolution(self, x: str, name: str, norm: str, stride: int) -> str:
        kernel, bias = folded(self._tensors, name, norm)
        if name == "conv1":
            kernel = kernel[:, ::-1]  # trained on RGB
        inputs = x, self._constant(kernel), self._constant(bias)
        return self._node("Conv", *inputs, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)

    def _constant(self, values: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(values, "f"), name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name
