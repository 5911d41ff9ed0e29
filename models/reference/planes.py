"""A board split into planes, each of which shows one kind of fault and hides the others' noise.

Glints swamp lightness, for instance, but change colour little and are seldom dark or thin.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of
from models.golden.geometry import downsampled
from models.golden.template import CELL
from models.parallel import side_by_side

Plane = NDArray[np.floating[Any]]
"""(H, W, channels), shrunk as its kind says."""
CellMap = NDArray[np.float32]
"""(H / CELL, W / CELL)."""

_OPPONENT_COLOURS = np.array([[0.33, 0.34, 0.33], [0.5, 0, -0.5], [-0.25, 0.5, -0.25]], "f")
"""Lightness, blue against red, and green against both. Glare changes only the first."""
_WIDER_THAN_A_LINE = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class PlaneKind:
    """How far a plane is shrunk, and how its differences become one number for each cell."""

    halvings: int
    pooling: float
    """The sigma over which differences are averaged, since a fault is larger than a glint."""
    excess_only: bool
    """A line or a hue that is lacking is most often a matter of focus or glare."""

    def on_cells(self, ratios: Plane) -> CellMap:
        """The worst of each cell, from differences in units of the spread, which it overwrites."""
        if self.excess_only:
            cv2.threshold(ratios, 0, 0, cv2.THRESH_TOZERO, ratios)
        if (channels := ratios.shape[2]) == 1:
            lengths = np.abs(ratios, out=ratios)
        else:
            lengths = np.sqrt(cv2.transform(np.square(ratios, out=ratios), np.ones((1, channels))))
        # Pooling blurs so much that two samples a cell are enough.
        shrunk = (CELL >> self.halvings) // 2
        size_wh = [side // shrunk for side in size_of(ratios)]
        small = cv2.resize(lengths, size_wh, interpolation=cv2.INTER_AREA)
        pooled = cv2.GaussianBlur(small, (0, 0), self.pooling / shrunk)
        rows = np.maximum(pooled[::2], pooled[1::2])
        return np.asarray(np.maximum(rows[:, ::2], rows[:, 1::2]), np.float32)


_LINES = PlaneKind(1, 3, excess_only=True)
PLANES = {
    "bright_line": _LINES,
    "dark_line": _LINES,
    "lightness": PlaneKind(2, 1.5, excess_only=False),
    "colour": PlaneKind(2, 2.5, excess_only=False),
    "hue": PlaneKind(2, 3, excess_only=True),
}


def planes_of(board: Image) -> dict[str, Plane]:
    """A board's planes, by the names in `PLANES`. Its sides are multiples of `CELL`."""
    colours, lines = side_by_side(lambda: _colour_planes(board), lambda: _line_planes(board))
    return lines | colours


def _line_planes(board: Image) -> dict[str, Plane]:
    grey = cv2.GaussianBlur(cv2.cvtColor(board, cv2.COLOR_BGR2GRAY), (3, 3), 0.6)

    def lines(operation: int) -> Plane:
        thin: Any = cv2.morphologyEx(grey, operation, _WIDER_THAN_A_LINE)
        small = downsampled(thin, _LINES.halvings).astype(np.float32)
        return np.atleast_3d(cv2.GaussianBlur(small, (3, 3), 0.5))

    return {"bright_line": lines(cv2.MORPH_TOPHAT), "dark_line": lines(cv2.MORPH_BLACKHAT)}


def _colour_planes(board: Image) -> dict[str, Plane]:
    colours = cv2.transform(downsampled(board, 2).astype(np.float32), _OPPONENT_COLOURS)
    smooth: Any = cv2.GaussianBlur(colours, (0, 0), 0.8)
    lightness, *chroma = cv2.split(smooth)
    return {
        "lightness": _against_surroundings(lightness, 6),
        "colour": _against_surroundings(cv2.merge(chroma), 12),
        # How blue, green, red and purple each place is. Glare and shade only ever take from these.
        "hue": cv2.merge([np.maximum(sign * one, 0) for sign in (1, -1) for one in chroma]),
    }


def _against_surroundings(plane: Any, sigma: float) -> Plane:
    """Light varies over larger distances than a fault does."""
    small = cv2.GaussianBlur(
        cv2.resize(plane, None, None, 0.5, 0.5, cv2.INTER_AREA), (0, 0), sigma / 2
    )
    return np.atleast_3d(plane - cv2.resize(small, size_of(plane)))
