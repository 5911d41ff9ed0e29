"""Drawing on the generator's masks, which are finer than the image for smooth edges."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from boards.images import size_of

FINE = 2
"""Mask cells along each side of an image pixel. Arguments here are in image pixels."""

Mask = NDArray[np.uint8]
Point = NDArray[np.float64]
_SHIFT = 3


def empty_mask(size_wh: tuple[int, int]) -> Mask:
    return np.zeros((size_wh[1] * FINE, size_wh[0] * FINE), np.uint8)


def stroke(mask: NDArray[Any], points: ArrayLike, width: float, value: int = 255) -> None:
    thickness = max(1, round(width * FINE) - 1)
    cv2.polylines(mask, [_fixed(points)], False, value, thickness, shift=_SHIFT)


def fill(mask: NDArray[Any], points: ArrayLike, value: int = 255) -> None:
    cv2.fillPoly(mask, [_fixed(points)], value, shift=_SHIFT)


def disc(mask: NDArray[Any], centre: ArrayLike, radius: float, value: int = 255) -> None:
    cv2.circle(mask, _fixed(centre).tolist(), int(_fixed(radius)), value, cv2.FILLED, shift=_SHIFT)


def rectangle(centre: Point, size_wh: ArrayLike) -> Point:
    return centre + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * np.asarray(size_wh) / 2


def distance_from(mask: Mask) -> NDArray[np.float32]:
    """Each cell's distance from the nearest set cell, in image pixels."""
    cells = cv2.distanceTransform(cv2.bitwise_not(mask), cv2.DIST_L2, 5)
    return np.asarray(cells / FINE, np.float32)


def where(condition: NDArray[np.bool_]) -> Mask:
    return condition.view(np.uint8) * np.uint8(255)


def coverage(mask: Mask) -> NDArray[np.float32]:
    """How much of each image pixel the mask covers, from 0 to 1."""
    width, height = size_of(mask)
    small = cv2.resize(mask, (width // FINE, height // FINE), interpolation=cv2.INTER_AREA)
    return small.astype(np.float32) / np.float32(255)


def _fixed(values: ArrayLike) -> NDArray[np.int32]:
    return np.round(np.asarray(values) * FINE * 2**_SHIFT).astype(np.int32)
