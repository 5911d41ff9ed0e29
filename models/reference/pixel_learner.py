"""Learning a `PixelModel` from one plane of the good boards, or of any few of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from models.golden.geometry import Mask, quantile
from models.reference.pixel_model import PixelModel
from models.reference.planes import Plane, PlaneKind

_COMPONENTS, _MOST_VALUES = (4, 16), 2_500_000
"""Large boards keep fewer components, so that all of a plane's hold about this many numbers."""
_RIDGE = 0.02
_POOLED_SHARE = 0.2
"""Few boards do not show all that a place can do, so each gets this much of the usual variance."""
_NOISE = 0.15
"""Grey levels that no camera holds steady, even once smoothed."""
_ROUNDING = 0.2
"""The error that rounding adds to a blend, as a share of the least spread."""
_CHUNK = 8192
"""So many values of each good board fit the processor's cache together."""


class PixelLearner:
    """Holds one plane of some good boards, so that a model can be made from any of them."""

    def __init__(
        self, kind: PlaneKind, planes: Sequence[Plane], others: NDArray[np.bool_], board: Mask
    ) -> None:
        """`others` (N, N) says, for each good board, which of the rest it may be compared with.

        `board` marks the board in the window.
        """
        self._kind, self._shape, self._others = kind, planes[0].shape, others
        self._boards = [plane.ravel() for plane in planes]
        self._gram = np.sum([one @ one.T for _, one in self._chunks()], axis=0, dtype=float)
        self._ridge = _RIDGE * (np.trace(self._gram) / len(planes) - self._gram.mean()) + 1e-3
        self._rank = int(np.clip(_MOST_VALUES // planes[0].size, *_COMPONENTS))
        self._on_board = board[:: 2**kind.halvings, :: 2**kind.halvings] > 0

    def model(self, usable: NDArray[np.bool_]) -> PixelModel:
        """The model of the `usable` boards, (N,), with no trace of the rest."""
        # What each board leaves over against the others, as a blend of all the boards.
        blends = np.eye(len(usable), dtype=np.float32)[usable]
        for blend, index in zip(blends, np.flatnonzero(usable), strict=True):
            rest = usable & (np.arange(len(usable)) != index)
            distinct = rest & self._others[index]
            weights = self._weights(distinct if distinct.any() else rest)
            blend -= weights @ self._gram[index] @ weights
        weights = self._weights(usable)
        components = np.empty((len(weights), self._boards[0].size), np.float32)
        squares = np.empty(self._shape, np.float32)
        for part, boards in self._chunks():
            np.matmul(weights, boards, out=components[:, part])
            residuals = blends @ boards
            np.einsum("bp,bp->p", residuals, residuals, out=squares.reshape(-1)[part])
        variance: Any = np.atleast_3d(cv2.GaussianBlur(squares, (7, 7), 1))
        variance /= len(blends)
        on_board = variance[::3, ::3][self._on_board[::3, ::3]]
        for channel, sample in enumerate(on_board.T):
            variance[..., channel] += _POOLED_SHARE * quantile(sample, 0.5) + _NOISE**2
        return PixelModel(self._kind, components, np.sqrt(variance, out=variance))

    def rounded(self) -> PixelModel:
        """The model of all the boards, with no more digits than matter, so that it compresses.

        The reference's file keeps all of these digits, so saving changes no verdict.
        """
        model = self.model(everyone := np.ones(len(self._boards), bool))
        shares = self._gram @ self._weights(everyone).T
        # A rounded number errs at its own pixel, by the component's share in the blend. It also
        # changes that share, by the board's length, which shows most where the component peaks.
        peaks = np.array([cv2.norm(row, cv2.NORM_INF) for row in model.components])
        gains = np.square(shares).mean(axis=0) + self._gram.diagonal().mean() * peaks**2
        error = _ROUNDING * model.spread.min() * np.sqrt(12 / len(model.components))
        steps = 2 ** np.round(np.log2(error / np.sqrt(gains + 1)))
        for row, step in zip(model.components, steps.tolist(), strict=True):
            np.rint(np.divide(row, step, out=row), out=row)
            row *= step
        fractions, exponents = np.frexp(model.spread)
        return replace(model, spread=np.ldexp((32 * fractions).round() / 32, exponents))

    def _chunks(self) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        for start in range(0, self._boards[0].size, _CHUNK):
            part = slice(start, start + _CHUNK)
            yield part, np.array([board[part] for board in self._boards])

    def _weights(self, usable: NDArray[np.bool_]) -> NDArray[np.float32]:
        """(K, N): how much of each board is in each component."""
        values, vectors = np.linalg.eigh(self._gram * np.outer(usable, usable))
        values, vectors = values[-self._rank :].clip(0), vectors[:, -self._rank :]
        return np.asarray((vectors / np.sqrt(values + self._ridge)).T * usable, np.float32)
