"""Where a frame differs from its aligned golden board, at working scale."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, areas, intersections
from boards.images import Image
from models.golden.geometry import halved

LARGE_FAULT = "large_fault"
UNKNOWN = "unknown"

_CLEAR, _GLINT = 9, 0.09
_STARK, _CHIP_AREA = 60, 400
LARGE_AREA = 64 * 64
_LONG_SIDE, _LONG_AREA = 160, 800
_ABOVE_THE_MASK, _MANY_MARKS, _MARGIN = 40, 6, 16
_MARK_WEIGHT = 500
"""A mark's weight is its grey levels of difference, summed at half size."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class _Difference:
    """At half size, in grey levels, with a pixel's shift forgiven."""

    golden: Image
    frame: Image
    brighter: NDArray[Any]
    darker: NDArray[Any]

    @classmethod
    def of(cls, frame: Image, golden: Image) -> "_Difference":
        ours, theirs = halved(golden), halved(frame)
        above, below = _beyond(theirs, ours)
        above_theirs, below_theirs = _beyond(ours, theirs)
        brighter, darker = cv2.max(above, below_theirs), cv2.max(below, above_theirs)
        return cls(ours, theirs, strongest(brighter), strongest(darker))

    def past_glints(self, levels: NDArray[Any]) -> NDArray[Any]:
        # Bright metal glints differently on every board, so the allowance grows with brightness.
        return cv2.addWeighted(levels, 1, strongest(self.golden), -_GLINT, 0)


def unnamed_faults(frame: Image, golden: Image, named: Boxes) -> Boxes:
    """Large faults, and as `unknown` the smaller marks that no `named` defect explains."""
    difference = _Difference.of(frame, golden)
    large, marks = _large_faults(difference), _marks(difference)
    return Boxes.join([large, marks[~explained(marks, Boxes.join([large, named]), _MARGIN)]])


def explained(boxes: Boxes, others: Boxes, margin: float) -> NDArray[np.bool_]:
    """For each box, whether most of it lies on the others or within `margin` pixels of them."""
    grown = others.xyxy + np.array([-1, -1, 1, 1], np.float32) * margin
    return np.asarray(intersections(boxes.xyxy, grown).sum(axis=1) > 0.5 * areas(boxes.xyxy))


def _large_faults(parts: _Difference) -> Boxes:
    """Differences too wide or too long for the detector to be trusted with."""
    ours, difference = parts.golden, cv2.max(parts.brighter, parts.darker)
    clear = (parts.past_glints(difference) > _CLEAR).astype(np.uint8)
    # Forgiving edges cuts a missing patch of traces into strips: rejoin them.
    joined = cv2.morphologyEx(clear, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    solid = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    xyxy, sizes = _patches(solid)
    long = ((xyxy[:, 2:] - xyxy[:, :2]).max(axis=1, initial=0) >= _LONG_SIDE) & (
        sizes >= _LONG_AREA
    )
    wide = xyxy[(sizes >= LARGE_AREA) | long]
    # Coloured mask never glints, so there a stark change counts sooner: a chipped corner, say.
    coloured = strongest(ours) > cv2.add(~strongest(~ours), 30)
    stark = ((difference > _STARK) & coloured).astype(np.uint8)
    xyxy, sizes = _patches(cv2.morphologyEx(stark, cv2.MORPH_OPEN, _NEIGHBOURS))
    chips = xyxy[(sizes >= _CHIP_AREA) & ~intersections(xyxy, wide).any(axis=1)]
    return Boxes.of([*wide, *chips], [LARGE_FAULT] * (len(wide) + len(chips)))


def _marks(parts: _Difference) -> Boxes:
    """Lines and spots, such as a scratch or a splash.

    One board says nothing of what may vary, so only the plainest marks count, and on a board that
    has many, only those that stand out from the rest.
    """
    brightness = strongest(parts.golden)
    metal_level = np.median(brightness[::8, ::8]) + _ABOVE_THE_MASK
    metal = brightness > metal_level
    # Either board may catch a glint, so metal counts as darker only where it no longer looks it.
    still_metal = metal & (strongest(parts.frame) > np.maximum(metal_level, brightness // 2))
    excess = parts.past_glints(cv2.max(parts.brighter * ~metal, parts.darker * ~still_metal))
    if not (clear := (excess > _CLEAR).astype(np.uint8)).any():
        return Boxes.of()
    marked = cv2.dilate(clear, _NEIGHBOURS)
    count, patches, stats, _ = cv2.connectedComponentsWithStats(marked)
    weights = np.bincount(patches[marked > 0], excess[marked > 0], count)[1:]
    usual = np.sort(weights)[-_MANY_MARKS] if len(weights) >= _MANY_MARKS else 0
    least = max(_MARK_WEIGHT, 4 * usual)
    xyxy = 2 * np.hstack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]])
    return Boxes.of(xyxy, [UNKNOWN] * len(weights), weights / (weights + least))[weights >= least]


def _patches(mask: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The box and area of each connected patch of a half-size mask, at full size."""
    stats = cv2.connectedComponentsWithStats(mask)[2][1:].astype(np.float32)
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]) * 2, stats[:, 4] * 4


def _beyond(image: Image, other: Image) -> tuple[NDArray[Any], NDArray[Any]]:
    """How far each pixel lies above and below the range of its neighbours in `other`."""
    above = cv2.subtract(image, cv2.dilate(other, _NEIGHBOURS))
    return above, cv2.subtract(cv2.erode(other, _NEIGHBOURS), image)


def strongest(channels: NDArray[Any]) -> NDArray[Any]:
    """The largest of each pixel's three channels."""
    blue, green, red = cv2.split(channels)
    return cv2.max(cv2.max(blue, green), red)
