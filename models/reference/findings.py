"""One board's defects against a reference: named, large and unknown, each fault only once."""

from collections.abc import Collection, Mapping

import numpy as np

from boards.boxes import Boxes, intersections
from models.golden.differences import UNKNOWN, explained
from models.golden.geometry import Homography
from models.golden.template import CELL
from models.reference.calibration import limit
from models.reference.known_calls import KnownCalls
from models.reference.reference import Compared

_HINT = 1.5
"""How far under its limit a place may score and still bear out a call."""


def findings_of(
    compared: Compared,
    false_rejects: float,
    calls: Boxes,
    known_calls: KnownCalls,
    doubted: Collection[str],
    pose: Homography,
    thresholds: Mapping[str, float],
    second_look: Boxes,
) -> tuple[Boxes, float]:
    """All boxes, near misses included, and the confidence of the board's most unusual place.

    `calls` are the detector's. Those of `doubted` classes count only at a place that fails.
    `pose` is between the full-size pictures. `second_look` has places as known faults score them.
    """
    least = limit(false_rejects)
    unusual = _with_second_look(compared.places(least), second_look, thresholds[UNKNOWN])
    if len(calls):
        is_hinted = compared.worst >= least - _HINT
        hints = compared.places(least - _HINT) if is_hinted else Boxes.of()
        at_a_hint = intersections(calls.xyxy, hints.xyxy).sum(axis=1) > 0
        on_golden = calls.warped(np.linalg.inv(pose))
        calls = calls[known_calls.believed(on_golden, thresholds, at_a_hint)]
        failing = unusual[unusual.confidence >= thresholds[UNKNOWN]]
        at_a_fault = intersections(calls.xyxy, failing.xyxy).sum(axis=1) > 0
        calls = calls[at_a_fault | ~np.isin(calls.labels, list(doubted))]
    called = calls[calls.confidence >= np.array([thresholds[label] for label in calls.labels])]
    margin = 2 * CELL * np.sqrt(abs(np.linalg.det(compared.to_frame[:2, :2])))
    named = explained(unusual, called, margin) & np.isin(unusual.labels, UNKNOWN)
    found = Boxes.join([calls, unusual[~named]])
    return found, float(unusual.confidence.max())


def _with_second_look(places: Boxes, second_look: Boxes, threshold: float) -> Boxes:
    """The places that fail by either look, or else the worst one."""
    failing = places[places.confidence >= threshold]
    is_new = ~intersections(second_look.xyxy, failing.xyxy).any(axis=1)
    both = Boxes.join([places, second_look[is_new]])
    return both[both.confidence >= min(threshold, both.confidence.max())]
