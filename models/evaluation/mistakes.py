"""A model's mistakes as a plant counts them: escapes, false calls and wrong classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes
from boards.samples import Sample
from models.evaluation.metrics import BoardDetections, match
from models.inspector import Inspection

_LOOSE_IOU = np.array([0.1])
"""A loose box still sends the technician to the defect, so it is no escape and no false call."""


def called(found: Boxes, thresholds: Mapping[str, float]) -> Boxes:
    """The detections that reach their class's threshold."""
    return found[found.confidence >= np.array([thresholds[label] for label in found.labels])]


def match_loosely(found: Boxes, truth: Boxes) -> NDArray[np.int_]:
    """For each call, the defect that it points at, whatever its class; -1 for a false call."""
    return match(found, truth, _LOOSE_IOU)[:, 0]


def confusion_matrix(
    outcomes: Sequence[BoardDetections], classes: Sequence[str], thresholds: Mapping[str, float]
) -> NDArray[np.int_]:
    """Rows are true classes and columns called ones. The last of each stands for none."""
    index = {name: position for position, name in enumerate(classes)}
    matrix = np.zeros((len(classes) + 1, len(classes) + 1), int)
    for outcome in outcomes:
        calls = called(outcome.found, thresholds)
        pairs = match_loosely(calls, outcome.truth)
        for label, defect in zip(calls.labels, pairs, strict=True):
            matrix[index[outcome.truth.labels[defect]] if defect >= 0 else -1, index[label]] += 1
        for defect in set(range(len(outcome.truth))) - set(pairs.tolist()):
            matrix[index[outcome.truth.labels[defect]], -1] += 1
    return matrix


def trade_off(outcomes: Sequence[BoardDetections], thresholds: NDArray[Any]) -> NDArray[Any]:
    """Escapes and false calls a board, (thresholds, 2), with one threshold for all classes."""
    scores = np.concatenate([outcome.found.confidence for outcome in outcomes])
    real = (
        np.concatenate([match_loosely(outcome.found, outcome.truth) for outcome in outcomes]) >= 0
    )
    calls = scores >= thresholds[:, None]
    escapes = sum(len(outcome.truth) for outcome in outcomes) - (calls & real).sum(axis=1)
    return np.column_stack([escapes, (calls & ~real).sum(axis=1)]) / len(outcomes)


def rates_per_board(results: Sequence[tuple[Sample, Inspection]]) -> dict[str, float]:
    """Escapes and false calls a board, from the verdicts, so that large faults count too."""
    escapes = false_calls = 0
    for sample, inspection in results:
        pairs = match_loosely(inspection.defects, sample.boxes)
        escapes += len(sample.boxes) - int((pairs >= 0).sum())
        false_calls += int((pairs < 0).sum())
    return {
        "escapes_a_board": escapes / len(results),
        "false_calls_a_board": false_calls / len(results),
    }
