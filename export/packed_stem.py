"""The first convolution, rewritten to read the camera's own bytes, four pixels as one.

INT8 kernels need input channels in fours, and on three colours take longer than the rest of the
network together. Four pixels of a row are twelve channels without moving a byte, and they give
two pixels of output, which again need only a reshape.

The difference from a golden board needs nine bits. It is given as two bytes: how much brighter
each pixel is, and how much darker. The difference and its size are both sums of those two.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from models.networks.building import DIFFERENCE_GAIN, GOLDEN_PRESENT

STEM = "/layers.0/"


def pack_stem(model: onnx.ModelProto) -> bool:
    """Rewrite a graph in place, if its stem is 3x3 with stride 2. Says whether it was."""
    graph = model.graph
    nodes = list(graph.node)
    conv = next(node for node in nodes if node.op_type == "Conv")
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    weight, bias = (numpy_helper.to_array(tensors[name]) for name in conv.input[1:])
    if weight.shape[2:] != (3, 3):
        return False
    pictures, prepare = {"image": weight[:, :3]}, []
    if "golden" in (one.name for one in graph.input):
        difference, size = weight[:, 3:6], weight[:, 6:7] / 3
        pictures["brighter"] = DIFFERENCE_GAIN * (size + difference)
        pictures["darker"] = DIFFERENCE_GAIN * (size - difference)
        # The constant channel joins the bias, which differs only along the padded edge.
        bias = bias + GOLDEN_PRESENT * weight[:, 7].sum(axis=(1, 2))
        prepare = [
            _node("Max", ["image", "golden"], "higher"),
            _node("Sub", ["higher", "golden"], "brighter"),
            _node("Sub", ["higher", "image"], "darker"),
        ]
    constants = {
        conv.input[1]: np.concatenate([_packed(one) for one in pictures.values()], axis=1),
        conv.input[2]: np.tile(bias, 2),
        "packed_shape": np.array([0, 0, -1, 12]),
        "unpacked_shape": np.array([0, 0, -1, len(weight)]),
        "grey_level": np.array(1, np.float32),
    }
    for name, value in constants.items():
        (tensors.get(name) or graph.initializer.add()).CopyFrom(
            numpy_helper.from_array(value, name)
        )
    del conv.attribute[:]
    shape = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 1, 1, 0]}
    conv.attribute.extend(helper.make_attribute(key, value) for key, value in shape.items())

    pack = [
        *prepare,
        *(_node("Reshape", [name, "packed_shape"], f"packed_{name}") for name in pictures),
        _node("Concat", [f"packed_{name}" for name in pictures], "packed", axis=3),
        _node("Transpose", ["packed"], "bytes", perm=[0, 3, 1, 2]),
        # Unlike a cast, this cancels against the quantisation that follows it.
        _node("DequantizeLinear", ["bytes", "grey_level"], conv.input[0]),
    ]
    activation = [node for node in nodes if node.name.startswith(STEM)][-1]
    output, activation.output[0] = activation.output[0], "paired"
    unpack = [
        helper.make_node("Transpose", ["paired"], ["rows"], f"{STEM}rows", perm=[0, 2, 3, 1]),
        helper.make_node("Reshape", ["rows", "unpacked_shape"], ["pixels"], f"{STEM}pixels"),
        helper.make_node("Transpose", ["pixels"], [output], f"{STEM}planes", perm=[0, 3, 1, 2]),
    ]
    first, after = nodes.index(conv), nodes.index(activation) + 1
    del graph.node[:]
    graph.node.extend([*pack, *nodes[first:after], *unpack, *nodes[after:]])
    return True


def _packed(weight: NDArray[Any]) -> NDArray[np.float32]:
    """Filters (N, 3, 3, 3) for single pixels, as (2 * N, 12, 3, 2) for fours."""
    # Axes: output pixel, filter, row, input pixel (of this four and the four before), colour.
    spread = np.zeros((2, len(weight), 3, 8, 3), np.float32)
    spread[0, :, :, 3:6] = spread[1, :, :, 5:8] = weight.transpose(0, 2, 3, 1)
    return spread.reshape(-1, 3, 2, 12).transpose(0, 3, 1, 2)


def _node(operator: str, inputs: list[str], output: str, **attributes: Any) -> onnx.NodeProto:
    return helper.make_node(operator, inputs, [output], f"/pack/{output}", **attributes)
