"""Linear discriminant analysis with shrinkage, from sums to an ONNX graph.

A call's resemblance to a class is how far it lies along the way from the nearest rival to that
class's mean, in the metric of the shared covariance: 0.5 is the boundary, and 1 the mean itself.
A place where nothing has changed, at the origin, is one of the rivals.
"""

import numpy as np
from numpy.typing import NDArray

from models.classifier.features import FEATURES, UNIT, VARIANTS
from models.classifier.sums import Sums

_RIDGE, _RIDGE_PER_EXAMPLE = 0.1, 0.0005
"""Added to the scatter's diagonal. The first part matters while examples are few."""


def fit(sums: Sums) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Weights (FEATURES, classes), and their products with the class means (classes, classes)."""
    means = sums.means
    ridge = (_RIDGE + _RIDGE_PER_EXAMPLE * sums.counts.sum()) * VARIANTS * UNIT**2
    weights = np.linalg.solve(sums.scatter() + ridge * np.eye(FEATURES), means.T)
    return weights, means @ weights


def to_onnx(sums: Sums) -> bytes:
    """A graph from `features` (N, FEATURES) to `resemblance` (N, classes)."""
    from onnx import TensorProto, helper, numpy_helper  # only learning needs it

    weights, gram = fit(sums)
    weights, gram = np.pad(weights, [(0, 0), (0, 1)]), np.pad(gram, (0, 1))
    lengths, classes = np.diag(gram), len(sums.names)
    apart = (lengths[:, None] + lengths - 2 * gram)[:classes]
    # A class is no rival of itself, or of one with the very same mean.
    is_rival = apart > 1e-9 * lengths.max()
    gain = np.divide(1, apart, out=np.zeros_like(apart), where=is_rival)
    constants = {
        "weights": weights.astype("f"),
        "own": np.arange(classes)[:, None],
        "rivals": np.arange(classes + 1)[None],
        "gain": gain.astype("f"),
        "offset": np.where(is_rival, (lengths - gram[:classes]) * gain, 1e3).astype("f"),
    }
    nodes = [
        helper.make_node("MatMul", ["features", "weights"], ["projected"]),
        helper.make_node("Gather", ["projected", "own"], ["on_own"], axis=1),
        helper.make_node("Gather", ["projected", "rivals"], ["on_rivals"], axis=1),
        helper.make_node("Sub", ["on_own", "on_rivals"], ["lead"]),
        helper.make_node("Mul", ["lead", "gain"], ["scaled"]),
        helper.make_node("Add", ["scaled", "offset"], ["position"]),
        helper.make_node("ReduceMin", ["position"], ["resemblance"], axes=[2], keepdims=0),
    ]
    graph = helper.make_graph(
        nodes,
        "fault_classifier",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["calls", FEATURES])],
        [helper.make_tensor_value_info("resemblance", TensorProto.FLOAT, ["calls", classes])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
