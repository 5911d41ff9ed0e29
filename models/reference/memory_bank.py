"""The good boards' features at each place, and a board's distance to the nearest of them.

It is PatchCore's nearest-neighbour score (Roth et al., 2022), but a cell is compared only with
cells near the same place, so that a sound part in the wrong place is unusual too. Every place
keeps the same number of features, so a verdict costs the same for any number of good boards.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from models.backbone.graph import Features

SLOTS = 16


@dataclass(frozen=True, eq=False)
class MemoryBank:
    """Features of the good boards at each cell."""

    features: NDArray[np.float32]
    """(rows, columns, SLOTS, channels)."""
    reach: int
    """How many cells a part may have moved."""

    def distances(self, board: Features, usable: NDArray[np.bool_] | None = None) -> Features:
        """(rows, columns), from 0 to 2. `usable` (rows, columns, SLOTS) limits the search."""
        rows, columns, channels = board.shape
        reach, side = self.reach, 2 * self.reach + 1
        padded = np.pad(board, [(reach, reach), (reach, reach), (0, 0)])
        nearest = np.empty((rows, columns, side**2), np.float32)
        for row in range(rows):
            # Column by column, a cell's neighbours lie together in memory, so that one product
            # covers every shift and the bank is read only once.
            strip = padded[row : row + side].swapaxes(0, 1).reshape(-1, channels)
            similarity = self.features[row] @ sliding_window_view(strip, side**2, 0)[::side]
            if usable is not None:
                similarity *= usable[row, ..., None]
            nearest[row] = np.maximum.reduce(list(similarity.swapaxes(0, 1)))
        best = np.zeros(padded.shape[:2], np.float32)
        for shift, (across, down) in enumerate(np.ndindex(side, side)):
            window = best[down : down + rows, across : across + columns]
            np.maximum(window, nearest[..., shift], out=window)
        return np.sqrt((2 - 2 * best[reach : reach + rows, reach : reach + columns]).clip(0))


class Coreset:
    """Fills a bank board by board. A full place drops the feature most like another one."""

    def __init__(self, first: Features) -> None:
        # One slot more than is kept, for the newcomer. Until enough boards have come, the slots
        # hold copies of the first, which are the first to be dropped.
        self._features = np.repeat(first[:, :, None], SLOTS + 1, axis=2)
        self._owners = np.zeros(self._features.shape[:3], np.int16)
        self._similarity = np.ones((*self._owners.shape, SLOTS + 1), np.float32)
        self._similarity[..., range(SLOTS + 1), range(SLOTS + 1)] = -1
        self._free = np.full(first.shape[:2], SLOTS)
        self._count = 1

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
        """The bank, and (rows, columns, SLOTS) the board that each feature came from."""
        kept = np.arange(SLOTS + 1) != self._free[..., None]
        shape = (*self._free.shape, SLOTS)
        # Rounded as the reference's file rounds them, so that saving changes no verdict.
        features = self._features[kept].astype(np.float16).astype(np.float32)
        return MemoryBank(features.reshape(*shape, -1), reach), self._owners[kept].reshape(shape)
