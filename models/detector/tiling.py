"""Which parts of a board the network runs on.

Large boards are cut into overlapping tiles, as in sliced inference (SAHI, Akyon et al., 2022). A
box belongs to the tile whose core holds its centre, so that no half-seen defect is reported.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image
from models.golden.differences import strongest
from models.golden.geometry import halved

Rect = tuple[int, int, int, int]

CELL = 32
"""Windows start on this grid, so that a defect scores the same in any window that holds it."""
TILE_PIXELS = 2_200_000
WIDE_CONTEXT = 256
"""For networks that find large defects in the same pass as small ones."""
_TILE_SIDE = 1280
_CONTEXT = 64
_SEAM = 8
_NOTICEABLE = 7


@dataclass(frozen=True)
class Window:
    """One tile, in the pixels of the board at working scale."""

    xyxy: Rect
    core_xyxy: Rect
    """The window answers for boxes centred here. The rest of it is context."""


def tiles(size_wh: tuple[int, int], context: int = _CONTEXT, whole_up_to: int = 0) -> list[Window]:
    """The whole board in one window, or in overlapping ones where memory demands.

    A board with no side over `whole_up_to` is never cut.
    """
    width, height = size_wh
    if width * height <= TILE_PIXELS or max(size_wh) <= whole_up_to:
        return [_around((0, 0, width, height), size_wh)]
    return [
        _around((left, top, right, bottom), size_wh, context)
        for top, bottom in pairwise(_cuts(height))
        for left, right in pairwise(_cuts(width))
    ]


def changed_cells(frame: Image, golden: Image) -> NDArray[np.uint8]:
    """For each cell of the window grid, whether it differs by more than noise and focus explain."""
    ours, theirs = halved(golden), halved(frame)
    edges = cv2.morphologyEx(ours, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    difference = strongest(cv2.addWeighted(cv2.absdiff(ours, theirs), 1, edges, -0.2, 0))
    side = CELL // 2
    smooth = cv2.blur(difference, (2, 2))
    whole = np.pad(smooth, [(0, -length % side) for length in smooth.shape])
    peaks = whole.reshape(len(whole) // side, side, -1).max(axis=1)
    return (peaks.reshape(len(peaks), -1, side).max(axis=2) > _NOTICEABLE).astype(np.uint8)


def changed_windows(changed: NDArray[np.uint8], size_wh: tuple[int, int]) -> list[Window]:
    """Windows around the changed cells, or plain tiles where that would be no cheaper."""
    # A defect's centre may lie in the cell next to the one where it shows.
    near = cv2.dilate(changed, np.ones((3, 3), np.uint8))
    stats = cv2.connectedComponentsWithStats(near)[2][1:, :4] * CELL
    windows = [_around((x, y, x + w, y + h), size_wh) for x, y, w, h in stats.tolist()]
    areas = [(w.xyxy[2] - w.xyxy[0]) * (w.xyxy[3] - w.xyxy[1]) for w in windows]
    if sum(areas) > 0.8 * size_wh[0] * size_wh[1] or max(areas, default=0) > TILE_PIXELS:
        return tiles(size_wh)
    return windows


def _cuts(length: int) -> list[int]:
    step = math.ceil(length / math.ceil(length / _TILE_SIDE) / CELL) * CELL
    return [*range(0, length, step), length]


def _around(core: Rect, size_wh: tuple[int, int], context: int = _CONTEXT) -> Window:
    left, top, right, bottom = core
    xyxy = (
        max(left - context, 0),
        max(top - context, 0),
        min(right + context, size_wh[0]),
        min(bottom + context, size_wh[1]),
    )
    # Cores overlap a little, or two windows could each leave a defect on the seam to the other.
    return Window(xyxy, (left - _SEAM, top - _SEAM, right + _SEAM, bottom + _SEAM))
