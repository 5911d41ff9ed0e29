"""Precision, recall and mAP, computed as COCO does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, iou

IOUS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class BoardDetections:
    """What a model found on one board, down to low scores, beside what is there."""

    found: Boxes
    truth: Boxes

    @cached_property
    def matches(self) -> NDArray[np.int_]:
        """The true box that each detection matches at each IoU, or -1, as (found, 10)."""
        same_class = np.array(self.found.labels, str)[:, None] == np.array(self.truth.labels, str)
        return match(self.found, self.truth, IOUS, same_class)


def match(
    found: Boxes, truth: Boxes, ious: NDArray[Any], allowed: NDArray[np.bool_] | bool = True
) -> NDArray[np.int_]:
    """Match detections, best first, each to the free true box that it overlaps most."""
    overlaps = iou(found.xyxy, truth.xyxy) * allowed
    matches = np.full((len(found), len(ious)), -1)
    free = np.ones((len(ious), len(truth)), bool)
    order = np.argsort(-found.confidence, kind="stable")
    for row in order[overlaps[order].max(axis=1, initial=0) >= ious[0]]:
        offers = overlaps[row] * free
        hit = offers.max(axis=1) >= ious
        matches[row, hit] = offers.argmax(axis=1)[hit]
        free[hit, matches[row, hit]] = False
    return matches


def interpolated_precision(true: NDArray[Any], false: NDArray[Any], defects: int) -> NDArray[Any]:
    """Precision at 101 recalls, from true and false calls in order of falling confidence."""
    hits, calls = np.cumsum(true), np.cumsum(true) + np.cumsum(false)
    envelope = np.maximum.accumulate((hits / np.maximum(calls, 1))[::-1])[::-1]
    return np.append(envelope, 0.0)[np.searchsorted(hits / defects, _RECALLS)]


def ranked(
    outcomes: Sequence[BoardDetections], label: str
) -> tuple[NDArray[Any], NDArray[np.bool_], int]:
    """One class's scores, best first; whether each is right at each IoU; and its defect count."""
    mine = np.array([name == label for o in outcomes for name in o.found.labels], bool)
    scores = np.concatenate([o.found.confidence for o in outcomes])[mine]
    right = np.concatenate([o.matches for o in outcomes])[mine] >= 0
    order = np.argsort(-scores, kind="stable")
    return scores[order], right[order], sum(o.truth.labels.count(label) for o in outcomes)


def summarise(
    outcomes: Sequence[BoardDetections], thresholds: Mapping[str, float]
) -> dict[str, Any]:
    """Means over the classes that occur. Precision and recall are at `thresholds` and IoU 0.5."""
    classes = {}
    for label in sorted({name for outcome in outcomes for name in outcome.truth.labels}):
        scores, right, defects = ranked(outcomes, label)
        precisions = [interpolated_precision(hit, ~hit, defects).mean() for hit in right.T]
        called = right[scores >= thresholds.get(label, 1), 0]
        classes[label] = {
            "defects": defects,
            "precision": float(called.sum() / max(len(called), 1)),
            "recall": float(called.sum() / defects),
            "map50": float(precisions[0]),
            "map50_95": float(np.mean(precisions)),
        }
    means = {
        key: sum(row[key] for row in classes.values()) / max(len(classes), 1)
        for key in ("precision", "recall", "map50", "map50_95")
    }
    return {**means, "classes": classes}
