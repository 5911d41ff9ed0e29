"""The first convolution, rewritten to read four pixels as one.

INT8 kernels need input channels in fours, and on three colours take longer than the rest of the
network together. Four pixels of a row are twelve channels without moving a byte, and they give
two pixels of output, which again need only a reshape.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

STEM = "/layers.0/"


def pack_stem(model: onnx.ModelProto) -> bool:
    """Rewrite a plain graph in place, if its stem is 3x3 with stride 2. Says whether it was."""
    graph = model.graph
    nodes = list(graph.node)
    conv = next(node for node in nodes if node.op_type == "Conv")
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    weight, bias = (numpy_helper.to_array(tensors[name]) for name in conv.input[1:])
    if weight.shape[1:] != (3, 3, 3):
        return False
    filters = len(weight)
    # Axes: output pixel, filter, row, input pixel (of this four and the four before), colour.
    spread = np.zeros((2, filters, 3, 8, 3), np.float32)
    spread[0, :, :, 3:6] = spread[1, :, :, 5:8] = weight.transpose(0, 2, 3, 1)
    constants = {
        conv.input[1]: spread.reshape(2 * filters, 3, 2, 12).transpose(0, 3, 1, 2),
        conv.input[2]: np.tile(bias, 2),
        "packed_shape": np.array([0, 0, -1, 12]),
        "unpacked_shape": np.array([0, 0, -1, filters]),
    }
    for name, value in constants.items():
        (tensors.get(name) or graph.initializer.add()).CopyFrom(
            numpy_helper.from_array(value, name)
        )
    del conv.attribute[:]
    shape = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 1, 1, 0]}
    conv.attribute.extend(helper.make_attribute(key, value) for key, value in shape.items())

    next(node for node in nodes if "image" in node.input).input[0] = "packed"
    activation = [node for node in nodes if node.name.startswith(STEM)][-1]
    output, activation.output[0] = activation.output[0], "paired"
    unpack = [
        helper.make_node("Transpose", ["paired"], ["rows"], f"{STEM}rows", perm=[0, 2, 3, 1]),
        helper.make_node("Reshape", ["rows", "unpacked_shape"], ["pixels"], f"{STEM}pixels"),
        helper.make_node("Transpose", ["pixels"], [output], f"{STEM}planes", perm=[0, 3, 1, 2]),
    ]
    pack = helper.make_node("Reshape", ["image", "packed_shape"], ["packed"], "/pack")
    after = nodes.index(activation) + 1
    del graph.node[:]
    graph.node.extend([pack, *nodes[:after], *unpack, *nodes[after:]])
    return True
