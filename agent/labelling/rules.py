"""Which boards a technician should see first, and what a label says about the model's calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from boards.boxes import Boxes, areas, intersections
from models.inspector import UNKNOWN

Item = TypeVar("Item")

SAMPLE_EVERY = 5
_NARROW_PASS = 0.6
"""A near miss that reaches this share of its threshold queues the board."""
_NARROW_PASS_UNKNOWN = 0.85
"""Higher, because every good board has a most unusual place, often at half of the threshold."""


def priority(
    defects: Boxes, near_misses: Boxes, thresholds: Mapping[str, float], repeated: bool = False
) -> float | None:
    """How much a label would teach, from 0 to 1.5. None when there is nothing to ask about.

    A score near its threshold teaches most. Rejected boards get a bonus, because they wait for
    the answer; one more copy of a repeating defect teaches little.
    """
    doubts = []
    for label, score in zip(defects.labels, defects.confidence.tolist(), strict=True):
        threshold = thresholds.get(label, 0.5)
        doubts.append(0.5 + min(1.0, (1 - score) / max(1 - threshold, 1e-6)))
    for label, score in zip(near_misses.labels, near_misses.confidence.tolist(), strict=True):
        closeness = min(1.0, score / max(thresholds.get(label, 0.5), 1e-6))
        if closeness >= (_NARROW_PASS_UNKNOWN if label == UNKNOWN else _NARROW_PASS):
            doubts.append(closeness)
    return max(doubts) * (0.25 if repeated else 1.0) if doubts else None


def interleave_samples(
    ranked: Sequence[Item], sampled: Sequence[Item], labels_so_far: int
) -> list[Item]:
    """Mix in the sampled passes as every fifth board, however often the queue is fetched."""
    mixed = list(ranked)
    first = -(labels_so_far + 1) % SAMPLE_EVERY
    for number, item in enumerate(sampled):
        mixed.insert(first + number * SAMPLE_EVERY, item)
    return mixed


def unmatched(boxes: Boxes, others: Boxes) -> Boxes:
    """The boxes that lie on none of the others. Class is ignored: a misnamed defect is real."""
    smaller = areas(boxes.xyxy)[:, None].clip(max=areas(others.xyxy)[None])
    return boxes[~(intersections(boxes.xyxy, others.xyxy) > 0.3 * smaller).any(axis=1)]


@dataclass(frozen=True)
class CallCounts:
    """How a model's calls on one board compare with its label."""

    calls: int
    false_calls: int
    missed: int
    defective: bool


def count_calls(calls: Boxes, truth: Boxes) -> CallCounts:
    """Count the calls that lie on no labelled defect, and the defects that no call lies on."""
    return CallCounts(
        calls=len(calls),
        false_calls=len(unmatched(calls, truth)),
        missed=len(unmatched(truth, calls)),
        defective=len(truth) > 0,
    )
