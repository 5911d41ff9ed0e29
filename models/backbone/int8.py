"""The backbone with 8-bit convolutions, which takes a third of the time."""

import tempfile
from pathlib import Path

import numpy as np

from boards.images import Image
from models.backbone.graph import MEAN_BGR, STD_BGR, GraphBuilder, read_weights
from models.backbone.weights import folded
from models.runtimes import quantise

_GREY = 116
"""Pixels are centred on this level, which is then also that of the padding."""
_PIXELS = "pixels"


def build_int8_graph(weights: Path, picture: Image) -> bytes:
    """The backbone in INT8, for pictures like this one. Its features compare only with its own."""
    with read_weights(weights) as tensors:
        model = _PackedStemBuilder(tensors).model()
    # Pixels keep their own 256 levels, however dark the picture is.
    whole_range = {"rmin": np.float32(-_GREY), "rmax": np.float32(255 - _GREY)}
    with tempfile.TemporaryDirectory(prefix="fedaoi-int8-") as scratch:
        quantise(
            model,
            target := Path(scratch) / "backbone.onnx",
            [{"image": picture[None]}],
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
            extra_options={"TensorQuantOverrides": {_PIXELS: [whole_range]}},
        )
        return target.read_bytes()


class _PackedStemBuilder(GraphBuilder):
    """Reads 2x2 pixels as one of twelve channels, since INT8 kernels are slow on three."""

    def stem(self) -> str:
        pairs = self.node("Reshape", "image", self.constant([0, 0, -1, 6], np.int64))
        rows = (
            self.node("Slice", pairs, *(self.constant([n], np.int64) for n in (first, 2**31, 1, 2)))
            for first in (0, 1)
        )
        x = self.channels_first(self.node("Concat", *rows, axis=3))
        x = self.node("Sub", x, self.constant(_GREY), output=_PIXELS)
        kernel, bias = folded(self.tensors, "conv1", "bn1")
        kernel = kernel[:, ::-1] / STD_BGR[:, None, None]
        bias = bias + kernel.sum(axis=(2, 3)) @ (_GREY - MEAN_BGR)
        # Axes: filter, colour, row of blocks, row in the block, and the same two for columns.
        blocks = np.pad(kernel, [(0, 0), (0, 0), (1, 0), (1, 0)]).reshape(-1, 3, 4, 2, 4, 2)
        kernel = blocks.transpose(0, 3, 5, 1, 2, 4).reshape(-1, 12, 4, 4)
        return self.node("Conv", x, self.constant(kernel), self.constant(bias), pads=[2, 2, 1, 1])
