"""What the detector calls on the good boards themselves, so that the same calls fail no board."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, areas, intersections

FLOOR = 0.1
"""Calls on good boards are kept down to this score, so that thresholds can change later."""
_NEARLY = 0.6
"""A call at this share of its threshold on one good board would reach it on another."""
_NOISY_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class KnownCalls:
    calls: Boxes
    """In the pixels of the reference's golden picture."""
    owners: NDArray[np.int16]
    """(N,) the good board that each call is on."""
    boards: int

    def believed(self, found: Boxes, thresholds: Mapping[str, float]) -> NDArray[np.bool_]:
        """For each call, whether it is unlike the calls on the good boards.

        A class that fires at one place is ignored there. One that fires at a new place on board
        after board knows nothing about this product, and is ignored everywhere.
        """
        limits = np.array([thresholds.get(label, 1) for label in self.calls.labels])
        near = self.calls.confidence >= _NEARLY * limits
        calls, owners = self.calls[near], self.owners[near]
        labels = np.array(calls.labels, dtype=object)
        believed = ~_same_place(found, calls).any(axis=1)
        for label in set(found.labels) & set(calls.labels):
            own = labels == label
            # A few hundred calls settle the question, and keep its cost from growing.
            asked = np.flatnonzero(own)[:300]
            shared = _same_place(calls[asked], calls[own]) & (owners[asked, None] != owners[own])
            surprised = len(set(owners[asked][~shared.any(axis=1)]))
            if surprised > max(1, _NOISY_SHARE * self.boards):
                believed &= np.array(found.labels) != label
        return believed


def _same_place(boxes: Boxes, others: Boxes) -> NDArray[np.bool_]:
    smaller = np.minimum(areas(boxes.xyxy)[:, None], areas(others.xyxy))
    return intersections(boxes.xyxy, others.xyxy) > 0.3 * smaller
