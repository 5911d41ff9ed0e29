"""Finds the X that is drawn across a panel's board that must not be used."""

from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of
from models.golden.geometry import downsampled, halvings_to

_SIDE = 160
_CHANGED_LEVELS = 15
_SHARES = 0.015, 0.35
"""Less changed than this holds no X, and more is another board altogether."""
_LEAST_STROKE = 0.5
"""Of the board's side."""
_LEAST_SINE = 0.5
_OVERHANG = 0.2
"""Each stroke goes on past the crossing by this share of its length, unlike those of a V or T."""
_SHIFT = np.ones((5, 5), np.uint8)


def thumbnail(board: Image) -> Image:
    """Square, so that an X looks the same on a board of any shape."""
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
    """Whether two long strokes cross on `board` that `usual` lacks. Both are thumbnails."""
    lit = cv2.convertScaleAbs(board, alpha=_level(usual) / max(_level(board), 1))
    beyond = cv2.max(
        cv2.subtract(lit, cv2.dilate(usual, _SHIFT)), cv2.subtract(cv2.erode(usual, _SHIFT), lit)
    )
    changed = (np.maximum.reduce(cv2.split(beyond)) > _CHANGED_LEVELS).astype(np.uint8)
    if not _SHARES[0] < changed.mean() < _SHARES[1]:
        return False
    least = round(_LEAST_STROKE * _SIDE)
    strokes = cv2.HoughLinesP(changed, 1, np.pi / 180, least // 2, None, least, _SIDE // 10)
    ends = [] if strokes is None else strokes.reshape(-1, 2, 2).astype(float)
    return any(_cross(first, second) for first, second in combinations(ends[:40], 2))


def _level(board: Image) -> float:
    return float(np.median(board[::4, ::4]))


def _cross(first: NDArray[np.float64], second: NDArray[np.float64]) -> bool:
    directions = np.column_stack([first[1] - first[0], second[0] - second[1]])
    if abs(np.linalg.det(directions)) < _LEAST_SINE * np.linalg.norm(directions, axis=0).prod():
        return False
    along = np.linalg.solve(directions, second[0] - first[0])
    return bool(((along > _OVERHANG) & (along < 1 - _OVERHANG)).all())
