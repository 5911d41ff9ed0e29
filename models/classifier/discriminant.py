"""Linear discriminant analysis with shrinkage, from sums to an ONNX graph.

A call's resemblance to a class is the cosine between the call and the class's mean, once both are
whitened by the scatter within classes. So a call that also shows something which no example has
shown resembles every class less, and a new kind of fault can stay unknown.
"""

import numpy as np
from numpy.typing import NDArray

from models.classifier.features import FEATURES, UNIT, VARIANTS
from models.classifier.sums import Sums

_RIDGE, _RIDGE_PER_EXAMPLE = 0.05, 0.001
"""Added to the scatter's diagonal. The first part matters while examples are few."""
_POWER_ALONE = 3
"""With no golden board, all places look somewhat alike. This power brings their cosines to the
scale of the others, so that one limit serves both."""


def whitening(sums: Sums) -> NDArray[np.float64]:
    """The (FEATURES, FEATURES) matrix that whitens the scatter within classes."""
    ridge = (_RIDGE + _RIDGE_PER_EXAMPLE * sums.counts.sum()) * VARIANTS * UNIT**2
    return np.linalg.inv(np.linalg.cholesky(sums.scatter() / ridge + np.eye(FEATURES))).T


def to_onnx(sums: Sums) -> bytes:
    """A graph from `features` (N, FEATURES) to `resemblance` (N, classes), from 0 to 1."""
    from onnx import TensorProto, helper, numpy_helper  # only learning needs it

    matrix = whitening(sums)
    means = sums.means @ matrix
    constants = {
        "whitening": matrix.astype("f"),
        "means": (means.T / np.linalg.norm(means, axis=1).clip(1e-9)).astype("f"),
        "last": np.array([FEATURES - 1]),
        "more": np.array(_POWER_ALONE - 1, "f"),
        "one": np.array(1, "f"),
    }
    nodes = [
        helper.make_node("MatMul", ["features", "whitening"], ["whitened"]),
        helper.make_node("LpNormalization", ["whitened"], ["direction"], axis=1),
        helper.make_node("MatMul", ["direction", "means"], ["cosine"]),
        helper.make_node("Relu", ["cosine"], ["positive"]),
        helper.make_node("Gather", ["features", "last"], ["is_alone"], axis=1),
        helper.make_node("Mul", ["is_alone", "more"], ["raised"]),
        helper.make_node("Add", ["raised", "one"], ["power"]),
        helper.make_node("Pow", ["positive", "power"], ["resemblance"]),
    ]
    shape: list[str | int] = ["calls", len(sums.names)]
    graph = helper.make_graph(
        nodes,
        "fault_classifier",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["calls", FEATURES])],
        [helper.make_tensor_value_info("resemblance", TensorProto.FLOAT, shape)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
