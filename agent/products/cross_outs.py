"""Finds the X that is drawn across a panel's board that must not be used.

A board that is taken for crossed out raises no alert, so the evidence must be what no fault gives:
two long, unbroken diagonals of one ink, as wide as a pen's, with little of that ink elsewhere.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of
from models.golden.geometry import downsampled, halvings_to

Stroke = NDArray[np.float64]
"""Its two ends, (2, 2), as x and y."""

_SIDE = 160
_CHANGED_LEVELS = 15
_SHARES = 0.015, 0.35
"""Less changed than this holds no X, and more is another board altogether."""
_INKS_TRIED, _LINES_TRIED = 3, 4
_INK_LEVELS = 28
_THINNEST = np.ones((2, 2), np.uint8)
"""A scratch or a hair is thinner."""
_TOO_WIDE = np.ones((15, 15), np.uint8)
"""A stain, a burn or a part holds this square, and a pen's stroke does not."""
_SHIFT = np.ones((5, 5), np.uint8)
"""Allows for a board that lies a little off, and for a hand that wavers."""
_SLOPES = np.radians([(20, 70), (110, 160)])
"""A board's own edges, which a shift makes look new, run along the picture's."""
_LEAST_STROKE = 0.5
"""Of the board's side."""
_LEAST_VISIBLE = 0.4
"""Of a stroke. The rest may run over places that have the ink's colour anyway."""
_LEAST_EXPLAINED = 0.5
"""Of all the new marks in the ink's colour."""
_LEAST_CONTRAST = 0.45
"""The share in ink on the strokes, less that share beside them."""
_OVERHANG = 0.2
"""Each stroke goes on past the crossing by this share of its length, unlike those of a V or T."""


def thumbnail(board: Image) -> Image:
    """Shrink a board to a square, so that an X looks the same on a board of any shape."""
    board = downsampled(board, halvings_to((min(size_of(board)),) * 2, 2 * _SIDE))  # for speed
    return np.asarray(cv2.resize(board, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), np.uint8)


def usual_of(boards: Sequence[Image]) -> Image:
    """Each pixel's median over the thumbnails. Found bit by bit, as `np.median` is far slower."""
    stack, median = np.array(boards), np.zeros_like(boards[0])
    for bit in reversed(range(8)):
        reaching = (stack >= (median | 1 << bit)).sum(axis=0, dtype=np.uint16)
        median |= (2 * reaching >= len(boards)).view(np.uint8) << bit
    return median


def is_crossed_out(board: Image, usual: Image) -> bool:
    """Whether an X is drawn on `board` that `usual` lacks. Both are thumbnails."""
    gains = (usual[::4, ::4].max(axis=2) + 1.0) / (board[::4, ::4].max(axis=2) + 1.0)
    lit = cv2.convertScaleAbs(board, alpha=float(np.median(gains)))
    beyond = cv2.max(
        cv2.subtract(lit, cv2.dilate(usual, _SHIFT)), cv2.subtract(cv2.erode(usual, _SHIFT), lit)
    )
    changed = np.maximum.reduce(cv2.split(beyond)) > _CHANGED_LEVELS
    if not _SHARES[0] < changed.mean() < _SHARES[1]:
        return False
    return any(_has_cross(board, changed, ink) for ink in _commonest_colours(board[changed]))


def _commonest_colours(pixels: Image) -> list[NDArray[np.float64]]:
    bins = (pixels // 32).astype(int) @ (64, 8, 1)
    found, counts = np.unique(bins, return_counts=True)
    return [
        np.median(pixels[bins == one], axis=0) for one in found[np.argsort(-counts)][:_INKS_TRIED]
    ]


def _has_cross(board: Image, changed: NDArray[np.bool_], ink: NDArray[np.float64]) -> bool:
    inked = cv2.inRange(board, ink - _INK_LEVELS, ink + _INK_LEVELS)
    inked = cv2.morphologyEx(inked, cv2.MORPH_OPEN, _THINNEST)
    marks = (inked > cv2.morphologyEx(inked, cv2.MORPH_OPEN, _TOO_WIDE)) & changed
    rising, falling = (list(_strokes(inked > 0, marks, slopes)) for slopes in _SLOPES)
    return any(
        _cross(*pair) and _stand_out(pair, inked > 0, marks) for pair in product(rising, falling)
    )


def _strokes(
    inked: NDArray[np.bool_], marks: NDArray[np.bool_], slopes: NDArray[np.float64]
) -> Iterator[Stroke]:
    """Long, unbroken runs of ink along the lines that hold the most `marks`."""
    least = _LEAST_STROKE * _SIDE
    votes = round(_LEAST_VISIBLE * least / 2)
    lines = cv2.HoughLines(marks.view(np.uint8), 1, np.pi / 90, votes, None, 0, 0, *slopes)
    if lines is None:
        return
    near_ink, near_marks = (cv2.dilate(mask.view(np.uint8), _SHIFT) for mask in (inked, marks))
    steps = np.arange(-1.5 * _SIDE, 1.5 * _SIDE)[:, None]
    for distance, angle in lines.reshape(-1, 2)[:_LINES_TRIED]:
        cos, sin = np.cos(angle), np.sin(angle)
        points = (distance * np.array([cos, sin]) + steps * (-sin, cos)).round().astype(int)
        points = points[((points >= 0) & (points < _SIDE)).all(axis=1)]
        x, y = points.T
        runs = np.split(points, np.flatnonzero(near_ink[y, x] == 0))
        run = max(runs, key=len)[1:]
        # A stroke is only as long as it can be seen to be, whatever dark parts it leads to.
        seen = np.flatnonzero(near_marks[run[:, 1], run[:, 0]])
        if len(seen) and len(seen) / _LEAST_VISIBLE > np.ptp(seen) > least:
            yield run[seen[[0, -1]]].astype(float)


def _cross(first: Stroke, second: Stroke) -> bool:
    directions = np.column_stack([first[1] - first[0], second[0] - second[1]])
    along = np.linalg.solve(directions, second[0] - first[0])
    return bool(((along > _OVERHANG) & (along < 1 - _OVERHANG)).all())


def _stand_out(
    strokes: Sequence[Stroke], inked: NDArray[np.bool_], marks: NDArray[np.bool_]
) -> bool:
    """Whether the ink lies on these strokes, and is not just a colour that the board is full of."""
    ends = [stroke.astype(np.int32) for stroke in strokes]
    on, near, around = (
        cv2.polylines(np.zeros(marks.shape, np.uint8), ends, False, 1, width) > 0
        for width in (1, len(_TOO_WIDE), 2 * len(_TOO_WIDE))
    )
    contrast = inked[on].mean() - inked[around & ~near].mean()
    return bool(contrast > _LEAST_CONTRAST and near[marks].mean() > _LEAST_EXPLAINED)
