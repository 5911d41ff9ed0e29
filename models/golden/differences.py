"""Where a frame differs from its aligned golden board, at working scale."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes
from boards.images import Image
from models.detector import halved
from models.windows import CELL

LARGE_FAULT = "large_fault"

_NOTICEABLE = 7
_CLEAR, _GLINT = 9, 0.09
_LARGE_AREA = 64 * 64
_LONG_SIDE, _LONG_AREA = 160, 800
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def changed_cells(frame: Image, golden: Image) -> NDArray[np.uint8]:
    """For each cell of the window grid, whether it differs by more than noise and focus explain."""
    ours, theirs = halved(golden), halved(frame)
    edges = cv2.morphologyEx(ours, cv2.MORPH_GRADIENT, _NEIGHBOURS)
    difference = _strongest(cv2.addWeighted(cv2.absdiff(ours, theirs), 1, edges, -0.2, 0))
    side = CELL // 2
    smooth = cv2.blur(difference, (2, 2))
    whole = np.pad(smooth, [(0, -length % side) for length in smooth.shape])
    peaks = whole.reshape(len(whole) // side, side, -1).max(axis=1)
    return (peaks.reshape(len(peaks), -1, side).max(axis=2) > _NOTICEABLE).astype(np.uint8)


def large_faults(frame: Image, golden: Image) -> Boxes:
    """Differences too wide or too long for the detector to be trusted with."""
    ours, theirs = halved(golden), halved(frame)
    difference = _strongest(cv2.max(_beyond(ours, theirs), _beyond(theirs, ours)))
    # Bright metal glints differently on every board, so the allowance grows with brightness.
    clear = (cv2.addWeighted(difference, 1, _strongest(ours), -_GLINT, 0) > _CLEAR).astype(np.uint8)
    # Forgiving edges cuts a missing patch of traces into strips: rejoin them.
    joined = cv2.morphologyEx(clear, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    solid = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    stats = cv2.connectedComponentsWithStats(solid)[2][1:]
    corners, sizes, areas = stats[:, :2] * 2, stats[:, 2:4] * 2, stats[:, 4] * 4
    long = (sizes.max(axis=1, initial=0) >= _LONG_SIDE) & (areas >= _LONG_AREA)
    xyxy = np.hstack([corners, corners + sizes])[(areas >= _LARGE_AREA) | long]
    return Boxes.of(xyxy, [LARGE_FAULT] * len(xyxy))


def _beyond(image: Image, other: Image) -> NDArray[Any]:
    """How far each pixel lies outside the range of its neighbours in `other`."""
    above = cv2.subtract(image, cv2.dilate(other, _NEIGHBOURS))
    return cv2.max(above, cv2.subtract(cv2.erode(other, _NEIGHBOURS), image))


def _strongest(channels: NDArray[Any]) -> NDArray[Any]:
    blue, green, red = cv2.split(channels)
    return cv2.max(cv2.max(blue, green), red)
