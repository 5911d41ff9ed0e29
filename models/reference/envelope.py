"""The range that the good boards span at each pixel, and how far a board lies outside it.

A board is split into planes, each of which shows one kind of fault and hides the others' noise:
glints swamp lightness, for instance, but change colour little and are seldom thin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of
from models.reference.registration import downsampled

CELL = 8
"""Pixels are judged together in cells of this side."""
Plane = NDArray[np.uint8]
"""(H, W) or (H, W, channels), at full size or with one value a cell."""
CellMap = NDArray[np.float32]
"""(H / CELL, W / CELL)."""

WINDOWS = {"lightness": 5, "colour": 5, "bright_line": 15, "dark_line": 15, "shade": 3}
"""Each plane, and the side over which its excess is averaged. A line needs length to count."""
FINE_PLANES = ("lightness", "colour", "bright_line", "dark_line")
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_WIDER_THAN_A_LINE = np.ones((5, 5), np.uint8)
_WIDER_THAN_A_STAIN = 11
_BLUE_RED_TOTAL = np.array([[0.9, 0, 0, 22], [0, 0, 0.9, 22], [0.3, 0.3, 0.3, 22]])
"""The offset keeps noise in black areas from counting as colour."""


def planes_of(board: Image, recoloured: Image, template_cells: Image) -> dict[str, Plane]:
    """A board's planes, by the names in `WINDOWS`. Its sides are multiples of `CELL`.

    `recoloured` is the board in the template's colours, and `template_cells` is `cell_colours` of
    the template. Only shade comes from `board`.
    """
    smooth = cv2.GaussianBlur(recoloured, (7, 7), 1.4)
    # Shadows and reflections are wider than the faults that the fine planes look for.
    cast = cv2.addWeighted(cell_colours(recoloured), 1, template_cells, -1, 128)
    cast = cv2.resize(cv2.medianBlur(cast, _WIDER_THAN_A_STAIN), size_of(board))
    colours = cv2.cvtColor(smooth, cv2.COLOR_BGR2YCrCb)
    lightness, *chroma = cv2.split(cv2.addWeighted(colours, 1, cast, -1, 128))
    # Chroma is blind to a white reflection, and a channel's share of the total to a shadow.
    blue, red, total = cv2.split(cv2.transform(smooth, _BLUE_RED_TOTAL))
    shares = [cv2.divide(channel, total, scale=67) for channel in (blue, red)]
    sharp = cv2.GaussianBlur(cv2.cvtColor(recoloured, cv2.COLOR_BGR2GRAY), (3, 3), 0.6)
    planes: dict[str, Any] = {
        "lightness": lightness,
        "colour": cv2.merge([*chroma, *shares]),
        "bright_line": cv2.morphologyEx(sharp, cv2.MORPH_TOPHAT, _WIDER_THAN_A_LINE),
        "dark_line": cv2.morphologyEx(sharp, cv2.MORPH_BLACKHAT, _WIDER_THAN_A_LINE),
        "shade": cv2.GaussianBlur(cell_colours(board), (5, 5), 1),
    }
    return planes


def cell_colours(image: Image) -> Image:
    """Each cell's mean colour in YCrCb: (H / CELL, W / CELL, 3)."""
    return np.asarray(cv2.cvtColor(downsampled(image, 3), cv2.COLOR_BGR2YCrCb), np.uint8)


@dataclass(frozen=True, eq=False)
class Envelope:
    """The lowest and highest value of each pixel of one plane, over the good boards."""

    low: Plane
    high: Plane

    def excess(self, plane: Plane, name: str) -> CellMap:
        """Grey levels outside the envelope, at each cell's worst place."""
        outside = cv2.max(cv2.subtract(plane, self.high), cv2.subtract(self.low, plane))
        mean = cv2.boxFilter(_summed(outside), cv2.CV_32F, (WINDOWS[name],) * 2)
        if name == "shade":
            return np.asarray(mean, np.float32)
        rows = mean.reshape(-1, CELL, mean.shape[1]).max(axis=1)
        return np.maximum.reduce([rows[:, offset::CELL] for offset in range(CELL)])


class Extremes:
    """The two lowest and two highest values of each pixel: enough to leave any one board out."""

    def __init__(self, first: Plane) -> None:
        self._lows: Sequence[Any] = first, np.full_like(first, 255)
        self._highs: Sequence[Any] = first, np.zeros_like(first)

    def add(self, plane: Plane) -> None:
        (lowest, low), (highest, high) = self._lows, self._highs
        self._lows = cv2.min(lowest, plane), cv2.min(low, cv2.max(lowest, plane))
        self._highs = cv2.max(highest, plane), cv2.max(high, cv2.min(highest, plane))

    def envelope(self, name: str, without: Plane | None = None) -> Envelope:
        """Of all the boards, or of all but the one whose plane is given."""
        low, high = self._lows[0], self._highs[0]
        if without is not None:
            low = cv2.copyTo(self._lows[1], (without == low).view(np.uint8), low.copy())
            high = cv2.copyTo(self._highs[1], (without == high).view(np.uint8), high.copy())
        if name == "shade":
            return Envelope(low, high)
        # Alignment is good to about a pixel, and that much must not count.
        widened: Any = cv2.erode(low, _NEIGHBOURS), cv2.dilate(high, _NEIGHBOURS)
        return Envelope(*widened)


def deviation(plane: Plane, template: Plane, name: str) -> CellMap:
    """Each cell's mean difference from the template's plane."""
    difference = _summed(cv2.absdiff(plane, template)).astype(np.float32)
    cells: Any = difference if name == "shade" else downsampled(difference, 3)
    return np.asarray(cells, np.float32)


def _summed(plane: NDArray[Any]) -> NDArray[Any]:
    return plane if plane.ndim == 2 else cv2.transform(plane, np.ones((1, plane.shape[2])))
