"""Fitting a label file's boxes to the image that is really there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from boards.class_names import tidy
from boards.formats import limits
from boards.formats.entries import Corners, Mark, ParseError, around

_ROUNDING_PX = 1.0
_LEAST_SHARE_INSIDE = 0.5
_EDGE_PX = 8


class OutsideImage(ParseError):
    """A box lies too far outside its image to be clipped."""


@dataclass(frozen=True)
class ImageShape:
    """The size and orientation of the image that boxes are fitted to."""

    size_wh: tuple[int, int]
    """The upright size."""
    orientation: int = 1
    """The EXIF orientation, where the boxes were drawn without it."""


@dataclass(frozen=True)
class Fitted:
    xyxy: list[Corners]
    labels: list[str]
    mends: list[ParseError]


def fit(marks: Sequence[Mark], frame: ImageShape) -> Fitted:
    """Put marks into the image's pixels, and clip them to it.

    Raises ParseError where the labels cannot be meant for this image.
    """
    fitted = Fitted([], [], [])
    width, height = frame.size_wh
    for mark in marks:
        if not _has_name(mark.label):
            raise ParseError("the box has no class", mark.where)
        if len(mark.label) > limits.CLASS_NAME_LENGTH:
            raise ParseError(
                f"a class name is over {limits.CLASS_NAME_LENGTH} characters", mark.where
            )
        left, top, right, bottom = _in_pixels(mark, frame)
        if min(right - left, bottom - top) < 0.01:
            raise ParseError("the box has no area", mark.where)
        if not mark.relative and max(map(abs, mark.xyxy)) <= _ROUNDING_PX:
            raise ParseError("the positions look like shares of the image, not pixels", mark.where)
        inside = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
        past = max(-left, -top, right - width, bottom - height)
        area = max(inside[2] - inside[0], 0) * max(inside[3] - inside[1], 0)
        share = area / ((right - left) * (bottom - top))
        if area < 0.01 or (share < _LEAST_SHARE_INSIDE and past > _EDGE_PX):
            box = f"({left:.0f}, {top:.0f}) to ({right:.0f}, {bottom:.0f})"
            raise OutsideImage(f"the box {box} lies outside the {width}x{height} image", mark.where)
        if past > _ROUNDING_PX:
            fitted.mends.append(
                ParseError(f"the box is {past:.0f} px past the edge; clipped", mark.where)
            )
        fitted.xyxy.append(inside)
        fitted.labels.append(mark.label)
    return fitted


@lru_cache(maxsize=1024)
def _has_name(label: str) -> bool:
    return bool(tidy(label))


def _in_pixels(mark: Mark, frame: ImageShape) -> Corners:
    x1, y1, x2, y2 = mark.xyxy
    width, height = frame.size_wh
    if mark.relative:
        x1, y1, x2, y2 = x1 * width, y1 * height, x2 * width, y2 * height
    elif frame.orientation >= 5:
        x1, y1, x2, y2 = y1, x1, y2, x2
        if frame.orientation in (6, 7):
            x1, x2 = width - x1, width - x2
        if frame.orientation in (7, 8):
            y1, y2 = height - y1, height - y2
    if mark.degrees:
        return around(((x1 + x2) / 2, (y1 + y2) / 2), abs(x2 - x1), abs(y2 - y1), mark.degrees)
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
