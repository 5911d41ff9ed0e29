"""ResNet-18's first stages as an ONNX graph of patch features, built without PyTorch.

As in PatchCore (Roth et al., 2022), a feature is the stages' output, averaged over 3x3
cells. Each stage is normalised apart, so that none outweighs the others.
"""

from collections.abc import Iterator
from contextlib import contextmanager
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

MEAN_BGR = IMAGENET_MEAN_RGB[::-1] * 255
STD_BGR = IMAGENET_STD_RGB[::-1] * 255


_shared_session = lru_cache(maxsize=4)(open_session)
"""Every classifier holds the same graph, so a new one need not open it again."""


class Backbone:
    """Runs a graph from `build_graph` or `build_int8_graph`."""

    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self._session = _shared_session(graph, threads)

    def __call__(self, image: Image) -> Features:
        """`image` is BGR, with sides that are multiples of 16."""
        features: Features = self._session.run(None, {"image": image[None]})[0][0]
        return features


def build_graph(weights: Path) -> bytes:
    """An ONNX model of the first three stages, from the weights as timm publishes them."""
    with read_weights(weights) as tensors:
        return bytes(GraphBuilder(tensors).model().SerializeToString())


@contextmanager
def read_weights(weights: Path) -> Iterator[Tensors]:
    """The file's tensors. One that the block misses, or cannot use, becomes a `ModelError`."""
    try:
        yield load_file(weights)
    except (SafetensorError, KeyError, ValueError) as error:
        raise ModelError(f"{weights}: these are not the weights of {BACKBONE}") from error


class GraphBuilder:
    """Writes the network node by node. Methods take and return the names of tensors."""

    def __init__(self, tensors: Tensors) -> None:
        import onnx  # only teaching needs it

        self._onnx = onnx
        self.tensors = tensors
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def model(self) -> Any:
        """The ONNX model, from the input `image` to the features."""
        helper, types = self._onnx.helper, self._onnx.TensorProto
        x = self.node("Relu", self.stem())
        x = self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        outputs = []
        for stage in range(1, _STAGES + 1):
            x = self._block(x, f"layer{stage}.0.", 1 if stage == 1 else 2)
            x = self._block(x, f"layer{stage}.1.", 1)
            outputs.append(self._patches(x, stage))
        joined = self.node("Concat", *outputs, axis=3)
        output = self.node("Div", joined, self.constant(np.sqrt(_STAGES)))
        graph = helper.make_graph(
            self._nodes,
            "patch_features",
            [helper.make_tensor_value_info("image", types.UINT8, [1, "height", "width", 3])],
            [helper.make_tensor_value_info(output, types.FLOAT, [1, None, None, None])],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def stem(self) -> str:
        """The first convolution, of the normalised image."""
        x = self.node("Sub", self.channels_first("image"), self.constant(MEAN_BGR[:, None, None]))
        x = self.node("Div", x, self.constant(STD_BGR[:, None, None]))
        return self._convolution(x, "conv1", "bn1", 2)

    def channels_first(self, pixels: str) -> str:
        """Add nodes that turn uint8 (1, H, W, C) into float (1, C, H, W)."""
        x = self.node("Transpose", pixels, perm=[0, 3, 1, 2])
        return self.node("Cast", x, to=self._onnx.TensorProto.FLOAT)

    def _patches(self, x: str, stage: int) -> str:
        if stage == 1:
            x = self.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
        elif stage == 3:
            # Pooling over one cell changes nothing, but puts onnxruntime in its blocked layout,
            # where resizing takes a quarter of the time.
            x = self.node("AveragePool", x, kernel_shape=[1, 1])
            x = self.node("Resize", x, "", self.constant([1, 1, 2, 2]), mode="linear")
        x = self.node("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4)
        x = self.node("Transpose", x, perm=[0, 2, 3, 1])
        return self.node("LpNormalization", x, axis=3)

    def _block(self, x: str, prefix: str, stride: int) -> str:
        y = self.node("Relu", self._convolution(x, prefix + "conv1", prefix + "bn1", stride))
        y = self._convolution(y, prefix + "conv2", prefix + "bn2", 1)
        if stride > 1:
            x = self._convolution(x, prefix + "downsample.0", prefix + "downsample.1", stride)
        return self.node("Relu", self.node("Add", x, y))

    def _convolution(self, x: str, name: str, norm: str, stride: int) -> str:
        kernel, bias = folded(self.tensors, name, norm)
        if name == "conv1":
            kernel = kernel[:, ::-1]  # trained on RGB
        inputs = x, self.constant(kernel), self.constant(bias)
        return self.node("Conv", *inputs, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        """Add a constant tensor."""
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        """Add an operator, whose one output gets a name of its own unless it is given one."""
        name = output or f"{operator}{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name
