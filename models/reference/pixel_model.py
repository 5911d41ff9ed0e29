"""How far a board's pixels lie from any blend of the good boards.

Glare, focus and the lean of tall parts change many pixels together, in ways that the good boards
show. So a board is first fitted by their principal components (Turk and Pentland, 1991). What is
left over counts in units of what good boards leave over at that place.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from models.golden.geometry import Mask
from models.reference.planes import CellMap, Plane, PlaneKind

_COMPONENTS, _MOST_VALUES = (4, 16), 2_500_000
"""Large boards keep fewer components, so that all of a plane's hold about this many numbers."""
_RIDGE = 0.02
_STRONG, _REFITS = 40, 2
_POOLED_SHARE = 0.2
"""Few boards do not show all that a place can do, so each gets this much of the usual variance."""
_NOISE = 0.15
"""Grey levels that no camera holds steady, even once smoothed."""


@dataclass(frozen=True, eq=False)
class PixelModel:
    """What the good boards are like in one plane."""

    kind: PlaneKind
    components: NDArray[np.float32]
    """(K, H * W * channels), scaled so that projecting onto them is a ridge regression."""
    spread: Plane
    """The standard deviation of what a good board leaves over."""

    def distances(self, plane: Plane) -> CellMap:
        """About 1 on a good board."""
        residual = plane - self._blend(plane)
        # A strong fault pulls the blend away everywhere, so it is fitted again without the fault.
        for _ in range(_REFITS):
            ratios = np.abs(residual) / self.spread
            if (worst := ratios.max()) < _STRONG:
                break
            residual = plane - self._blend(plane - residual * (ratios > worst / 8))
        return self.kind.on_cells(residual, self.spread)

    def _blend(self, plane: Plane) -> Plane:
        return np.reshape((self.components @ plane.ravel()) @ self.components, plane.shape)

    def rounded(self) -> "PixelModel":
        """As the reference's file rounds it, so that saving changes no verdict."""
        components, spread = (x.astype("e").astype("f") for x in (self.components, self.spread))
        return PixelModel(self.kind, components, spread)


class PixelLearner:
    """Holds one plane of some good boards, so that a model can be made from any of them."""

    def __init__(
        self, kind: PlaneKind, planes: Sequence[Plane], others: NDArray[np.bool_], board: Mask
    ) -> None:
        """`others` (N, N) says, for each good board, which of the rest it may be compared with.

        `board` marks the board in the window.
        """
        self._kind, self._shape, self._others = kind, planes[0].shape, others
        self._boards = np.array([plane.ravel() for plane in planes], np.float32)
        self._gram = (self._boards @ self._boards.T).astype(float)
        self._ridge = _RIDGE * (np.trace(self._gram) / len(planes) - self._gram.mean()) + 1e-3
        self._rank = int(np.clip(_MOST_VALUES // planes[0].size, *_COMPONENTS))
        self._on_board = board[:: 2**kind.halvings, :: 2**kind.halvings] > 0

    def model(self, usable: NDArray[np.bool_]) -> PixelModel:
        """From the `usable` boards, (N,), with no trace of the rest."""
        components = self._weights(usable) @ self._boards
        # What each board leaves over against the others, as a blend of all the boards.
        blends = np.eye(len(usable), dtype=np.float32)[usable]
        for blend, index in zip(blends, np.flatnonzero(usable), strict=True):
            rest = usable & (np.arange(len(usable)) != index)
            distinct = rest & self._others[index]
            weights = self._weights(distinct if distinct.any() else rest)
            blend -= weights @ self._gram[index] @ weights
        residuals = blends @ self._boards
        squares = np.einsum("bp,bp->p", residuals, residuals).reshape(self._shape) / len(blends)
        variance = np.atleast_3d(cv2.GaussianBlur(squares, (0, 0), 1))
        usual = np.median(variance[::3, ::3][self._on_board[::3, ::3]], axis=0)
        spread = np.sqrt(variance + _POOLED_SHARE * usual + _NOISE**2, dtype=np.float32)
        return PixelModel(self._kind, components, spread)

    def _weights(self, usable: NDArray[np.bool_]) -> NDArray[np.float32]:
        """(K, N): how much of each board is in each component."""
        values, vectors = np.linalg.eigh(self._gram * np.outer(usable, usable))
        values, vectors = values[-self._rank :].clip(0), vectors[:, -self._rank :]
        return np.asarray((vectors / np.sqrt(values + self._ridge)).T * usable, np.float32)
