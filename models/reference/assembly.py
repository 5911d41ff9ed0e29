"""Telling an assembled board from a bare one, on which alone the starter's classes make sense."""

import cv2
import numpy as np

from boards.images import size_of
from models.golden.differences import strongest
from models.golden.geometry import downsampled, halvings_to
from models.golden.template import Template
from models.reference.calibration import Calibration
from models.reference.comparison import STRUCTURE

_LEAST_LEVEL = 0.12
"""The distance of features between good boards. Flat boards repeat more closely than this."""
_SIDE = 640
_DARK_SHARE, _GREY_SHARE = 0.7, 0.6
"""Of the board's usual brightness and saturation."""
_TINT = 0.08
_ROUND = 0.82
"""The share of its enclosing circle that a hole fills."""
_LEAST_BODIES = 0.006


def shows_parts(template: Template) -> bool:
    """Whether the golden board has what look like the bodies of parts."""
    return _body_share(template) > _LEAST_BODIES


def varies_as_parts_do(calibration: Calibration) -> bool:
    """Whether the good boards differ from each other as much as real parts make them."""
    return calibration.levels.get(STRUCTURE, 0) > _LEAST_LEVEL


def _body_share(template: Template) -> float:
    """The share of the board in dark shapes of another colour that are no holes, such as chips."""
    halvings = halvings_to(size_of(template.window_image), _SIDE)
    small = downsampled(template.window_image, halvings)
    inside = downsampled(template.window_board * 255, halvings) // 128
    levels = strongest(small)
    saturation = (levels - small.min(axis=2)) / (levels + 20.0)
    # Solder mask is darker where there is no copper under it, but keeps its colour.
    grey = saturation < _GREY_SHARE * np.quantile(saturation[inside > 0], 0.75)
    colours = (small + 20.0) / (small.sum(axis=2, keepdims=True) + 60)
    tinted = np.linalg.norm(colours - np.median(colours[inside > 0], axis=0), axis=2) > _TINT
    dark = inside & (grey | tinted) & (levels < _DARK_SHARE * np.median(levels[inside > 0]))
    side = max(5, round(0.02 * np.sqrt(inside.sum())))
    bodies = cv2.morphologyEx(dark, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    rim = inside > cv2.erode(inside, np.ones((5, 5), np.uint8), borderValue=[0])
    count, shapes = cv2.connectedComponents(bodies)
    area = 0
    for shape in (shapes == number for number in range(1, count)):
        radius = cv2.minEnclosingCircle(cv2.findNonZero(shape.astype(np.uint8)))[1] + 0.5
        # The belt shows through holes, and along the edge.
        if shape.sum() < _ROUND * np.pi * radius**2 and (shape & rim).sum() < 0.1 * shape.sum():
            area += shape.sum()
    return float(area / inside.sum())
