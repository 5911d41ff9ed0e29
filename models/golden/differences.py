"""Where a frame differs from its aligned golden board, at working scale."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, intersections
from boards.images import Image
from models.detector import halved
from models.windows import CELL

LARGE_FAULT = "large_fault"

_NOTICEABLE = 7
_CLEAR, _GLINT = 9, 0.09
_STARK, _CHIP_AREA = 60, 400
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
    xyxy, areas = _patches(solid)
    long = ((xyxy[:, 2:] - xyxy[:, :2]).max(axis=1, initial=0) >= _LONG_SIDE) & (
        areas >= _LONG_AREA
    )
    wide = xyxy[(areas >= _LARGE_AREA) | long]
    # Coloured mask never glints, so there a stark change counts sooner: a chipped corner, say.
    coloured = _strongest(ours) > cv2.add(~_strongest(~ours), 30)
    stark = ((difference > _STARK) & coloured).astype(np.uint8)
    xyxy, areas = _patches(cv2.morphologyEx(stark, cv2.MORPH_OPEN, _NEIGHBOURS))
    chips = xyxy[(areas >= _CHIP_AREA) & ~intersections(xyxy, wide).any(axis=1)]
    return Boxes.of([*wide, *chips], [LARGE_FAULT] * (len(wide) + len(chips)))


def _patches(mask: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The box and area of each connected patch of a half-size mask, at full size."""
    stats = cv2.connectedComponentsWithStats(mask)[2][1:].astype(np.float32)
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]) * 2, stats[:, 4] * 4


def _beyond(image: Image, other: Image) -> NDArray[Any]:
    """How far each pixel lies outside the range of its neighbours in `other`."""
    above = cv2.subtract(image, cv2.dilate(other, _NEIGHBOURS))
    return cv2.max(above, cv2.subtract(cv2.erode(other, _NEIGHBOURS), image))


def _strongest(channels: NDArray[Any]) -> NDArray[Any]:
    blue, green, red = cv2.split(channels)
    return cv2.max(cv2.max(blue, green), red)
