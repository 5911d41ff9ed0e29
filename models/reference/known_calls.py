"""What the detector calls on the good boards themselves, so that the same calls fail no board."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, areas, intersections

MIN_SCORE = 0.1
"""Calls on good boards are kept down to this score, so that thresholds can change later."""
_NEARLY = 0.6
"""A call at this share of its threshold on one good board would reach it on another."""
_MARGIN = 0.25
"""A call this far above the strongest of its class on the good boards is seldom another of them."""
_NOISY_SHARE = 0.05
_ENOUGH_BOARDS = 4
_MOST_CALLS = 1000
"""The strongest calls are enough, and keep a verdict's cost from growing with the boards."""


@dataclass(frozen=True, eq=False)
class _Doubts:
    places: Boxes
    """Where classes fire on good boards."""
    noisy: frozenset[str]
    """Classes that fire at a new place on board after board, as they may on dust."""


@dataclass(frozen=True, eq=False)
class KnownCalls:
    """The detector's false calls on the good boards, by place and class."""

    calls: Boxes
    """In the pixels of the reference's golden picture."""
    owners: NDArray[np.int16]
    """(N,) the good board that each call is on."""
    boards: int

    @classmethod
    def of(cls, calls_by_board: Sequence[Boxes]) -> "KnownCalls":
        """Keep the strongest calls on the good boards, in the golden picture's pixels."""
        calls = Boxes.join(calls_by_board)
        owners = np.repeat(range(len(calls_by_board)), [len(each) for each in calls_by_board])
        # The strongest of each class, so that one noisy class cannot crowd out the others.
        order = np.argsort(-calls.confidence, kind="stable")
        labels, classes = np.array(calls.labels, dtype=object)[order], set(calls.labels)
        kept = [
            i
            for name in sorted(classes)
            for i in order[labels == name][: _MOST_CALLS // len(classes)]
        ]
        return cls(calls[kept], owners[kept].astype(np.int16), len(calls_by_board))

    def by_board(self) -> list[Boxes]:
        """Each good board's calls, as `of` takes them."""
        return [self.calls[self.owners == board] for board in range(self.boards)]

    def believed(
        self, found: Boxes, thresholds: Mapping[str, float], unusual: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """For each call, whether it counts. `unusual` (N,) says if its place differs at all.

        A call that does not count leaves its place to the comparison, which still fails the board
        for a real fault there, as `unknown`.
        """
        doubts = self._doubts(thresholds)
        noisy = np.array([label in doubts.noisy for label in found.labels], bool)
        at_a_known_place = _same_place(found, doubts.places).any(axis=1)
        # A call well above its class's on the good boards needs no support from the comparison,
        # which cannot see a fault fainter than their dust. That holds for a noisy class too.
        same_class = np.array(found.labels, object)[:, None] == np.array(
            doubts.places.labels, object
        )
        usual = (same_class * doubts.places.confidence).max(axis=1, initial=0)
        stands_out = found.confidence > np.minimum(usual / _NEARLY, usual + _MARGIN)
        stands_out &= self.boards >= _ENOUGH_BOARDS
        return np.asarray(~at_a_known_place & (stands_out | (unusual & ~noisy)))

    def _doubts(self, thresholds: Mapping[str, float]) -> _Doubts:
        limits = np.array([thresholds.get(label, 1) for label in self.calls.labels])
        near = self.calls.confidence >= _NEARLY * limits
        calls, owners = self.calls[near], self.owners[near]
        labels = np.array(calls.labels, dtype=object)
        surprised = {}
        for label in set(calls.labels):
            own, own_owners = calls[labels == label], owners[labels == label]
            shared = _same_place(own, own) & (own_owners[:, None] != own_owners)
            surprised[label] = set(own_owners[~shared.any(axis=1)].tolist())
        most = max(1, _NOISY_SHARE * self.boards)
        noisy = frozenset(label for label, boards in surprised.items() if len(boards) > most)
        return _Doubts(calls, noisy)


def _same_place(boxes: Boxes, others: Boxes) -> NDArray[np.bool_]:
    smaller = np.minimum(areas(boxes.xyxy)[:, None], areas(others.xyxy))
    return intersections(boxes.xyxy, others.xyxy) > 0.3 * smaller
