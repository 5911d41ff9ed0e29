"""The good boards' features at each place, and a board's distance to the nearest of them.

It is PatchCore's nearest-neighbour score (Roth et al., 2022), but a cell is compared only with
cells near the same place, so that a sound part in the wrong place is unusual too. Every place
keeps at most `SLOTS` features, so a verdict costs no more for any number of good boards.

The neighbour is chosen in a few principal components, and its distance is then measured in all
channels. A wrong choice can only make a place look more unusual than it is.
"""

from functools import reduce
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from numpy.typing import NDArray

from models.backbone.graph import Features
from models.parallel import bands, parallel_map

SLOTS = 16
_AXES = 47
"""With the one number that is added to them, they fill whole vector registers."""
_SAMPLED_CELLS = 400
_BAND_ROWS = 12
"""So many rows of cells are searched together, as they fit a core's cache."""
_FAR = -4
"""Less than the closeness of any two features."""


class MemoryBank:
    """Features of the good boards at each cell."""

    def __init__(
        self, features: NDArray[Any], step: float, reach: int, axes: Features | None = None
    ) -> None:
        """`features` (rows, columns, slots, channels) count in units of `step`.

        A part may have moved by `reach` cells. `axes` (channels, N) are the directions to search
        in, which are found if they are not given.
        """
        self.features, self.step, self.reach = features, step, reach
        self.axes = _principal_axes(features) if axes is None else axes
        rows = (row.reshape(-1, len(self.axes)).astype("f") for row in features)
        reduced = np.array([row @ self.axes * step for row in rows]).reshape(
            *features.shape[:3], -1
        )
        # Of a.b - b.b / 2, the largest belongs to the b that lies nearest to a.
        halves = -0.5 * np.vecdot(reduced, reduced)[..., None]
        self._keys = np.concatenate([reduced, halves], axis=3).swapaxes(2, 3).copy()

    def distances(self, board: Features, usable: NDArray[np.bool_] | None = None) -> Features:
        """How far each cell lies from its nearest good feature: (rows, columns), from 0 to 2.

        `usable` (rows, columns, slots) limits the search.
        """
        closeness = self._closeness(board, usable)
        rows, columns = board.shape[:2]

        def of_band(band: slice) -> Features:
            y, x = np.mgrid[band, :columns] - self.reach
            best = closeness[band].reshape(*y.shape, -1).argmax(axis=2)
            down, across, slot = np.unravel_index(best, closeness.shape[2:])
            nearest = (y + down).clip(0, rows - 1), (x + across).clip(0, columns - 1), slot
            apart = self.features[nearest].astype(np.float32)
            apart *= self.step
            apart -= board[band]
            return np.asarray(np.sqrt(np.vecdot(apart, apart)))

        return np.vstack(parallel_map(of_band, bands(rows, _BAND_ROWS)))

    def _closeness(self, board: Features, usable: NDArray[np.bool_] | None) -> Features:
        """Of each cell to the good features around it: (rows, columns, down, across, slots)."""
        (rows, columns, channels), reach = board.shape, self.reach
        side, slots = 2 * reach + 1, self.features.shape[2]
        inner = np.s_[reach : reach + rows, reach : reach + columns]
        queries = np.ones((rows + 2 * reach, columns + 2 * reach, self._keys.shape[2]), "f")
        reduced = board.reshape(-1, channels) @ self.axes
        queries[inner][..., :-1] = reduced.reshape(rows, columns, -1)
        by_place = np.empty((*queries.shape[:2], side**2, slots), np.float32)
        by_place[:reach] = by_place[reach + rows :] = _FAR
        by_place[:, :reach] = by_place[:, reach + columns :] = _FAR
        columns_around = np.moveaxis(sliding_window_view(queries, side, 0), 3, 2)

        def fill(band: slice) -> None:
            # Column by column, the board's cells around a place lie together in memory, so that
            # one product covers every shift and the keys are read only once.
            strips = columns_around[band].reshape(-1, queries.shape[1] * side, queries.shape[2])
            around = sliding_window_view(strips, side**2, 1)[:, ::side].swapaxes(2, 3)
            np.matmul(around, self._keys[band], out=by_place[inner][band])

        parallel_map(fill, bands(rows, _BAND_ROWS))
        if usable is not None:
            by_place[inner] += np.float32(_FAR) * ~usable[:, :, None]
        # That lists the cells around each place of the bank. A place one step further down or
        # across from a cell lists that cell one step further up or back.
        row, column, cell, slot = by_place.strides
        steps = row, column, row - cell, column - side * cell, slot
        return as_strided(by_place[:, :, -1], (rows, columns, side, side, slots), steps)


def _principal_axes(features: NDArray[Any]) -> Features:
    """Those in which a feature differs from the next board's, and from its neighbour's."""
    cells = features.reshape(-1, *features.shape[2:])
    sample = np.arange(0, len(cells), len(cells) // _SAMPLED_CELLS | 1)
    own, beside = cells[sample].astype("f"), cells[sample - 1, :4].astype("f")
    scatter = np.zeros((cells.shape[2],) * 2, np.float32)
    for apart in (own - own.mean(axis=1, keepdims=True), own[:, :4] - beside):
        apart = apart.reshape(-1, cells.shape[2])
        scatter += apart.T @ apart / max(np.square(apart).sum(), 1e-9)
    return np.ascontiguousarray(np.linalg.eigh(scatter)[1][:, -_AXES:])


class Coreset:
    """Fills a bank board by board. A full place drops the feature most like another one."""

    def __init__(self, first: Features, slots: int = SLOTS) -> None:
        # One slot more than is kept, for the newcomer. Until enough boards have come, the slots
        # hold copies of the first, which are the first to be dropped.
        self._features = np.repeat(first[:, :, None], slots + 1, axis=2)
        self._owners = np.zeros(self._features.shape[:3], np.int16)
        self._similarity = np.ones((*self._owners.shape, slots + 1), np.float32)
        self._similarity[..., range(slots + 1), range(slots + 1)] = -1
        self._free = np.full(first.shape[:2], slots)
        self._count = 1

    @classmethod
    def of(cls, bank: MemoryBank) -> "Coreset":
        """One that holds a bank's features, so that more boards can join them."""
        first, *rest = (slot * np.float32(bank.step) for slot in np.moveaxis(bank.features, 2, 0))
        return reduce(cls.add, rest, cls(first))

    def add(self, board: Features) -> "Coreset":
        """Take in one more board, and return itself."""
        y, x = np.indices(self._free.shape)
        free = self._free
        self._features[y, x, free], self._owners[y, x, free] = board, self._count
        similarity = (self._features @ board[..., None])[..., 0]
        similarity[y, x, free] = -1
        self._similarity[y, x, free] = self._similarity[y, x, :, free] = similarity
        self._free = self._similarity.max(axis=3).argmax(axis=2)
        self._count += 1
        return self

    def finish(self, reach: int) -> tuple[MemoryBank, NDArray[np.int16]]:
        """The bank, and (rows, columns, slots) the board that each feature came from."""
        kept = np.indices(self._owners.shape)[2] != self._free[..., None]
        owners = self._owners[kept].reshape(*self._free.shape, -1)
        step = float(self._features.max()) / 255
        features = [
            cv2.convertScaleAbs(row[own], alpha=1 / step)
            for row, own in zip(self._features, kept, strict=True)
        ]
        return MemoryBank(np.reshape(features, (*owners.shape, -1)), step, reach), owners
