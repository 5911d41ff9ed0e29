"""Telling a lamp's reflection from the white things on a board."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

WHITE = 240
_PATCHES_TRIED = 3
_LEAST_SHARE = 0.002
_LARGE_SHARE = 0.04


def glare_share(darkest: NDArray[Any], inside: NDArray[np.bool_], coloured: bool) -> float:
    """The share of the area `inside` that the largest reflection turns white.

    `darkest`, (H, W), is each pixel's darkest channel. Silkscreen, connectors and labels are white
    too, but they end at a sharp edge, where a reflection fades out. Glints on solder and bright
    parts of a white or grey surface also fade, but their outline is ragged.
    """
    white = ((darkest >= WHITE) & inside).astype(np.uint8)
    cores = cv2.morphologyEx(white, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    outlines = cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:_PATCHES_TRIED]:
        patch = cv2.drawContours(np.zeros_like(white), [outline], 0, 1, cv2.FILLED)
        share = np.count_nonzero(cores[patch > 0]) / np.count_nonzero(inside)
        if share < _LEAST_SHARE:
            continue
        solidity = cv2.contourArea(outline) / cv2.contourArea(cv2.convexHull(outline))
        if share > _LARGE_SHARE:
            reflection = (coloured or solidity > 0.88) and _fades(
                darkest, patch, step=12 if coloured else 20
            )
        else:  # A glint on a solder joint is round too, and so is a backlit hole cut by the frame.
            whole = not (patch[[0, -1]].any() or patch[:, [0, -1]].any())
            reflection = whole and solidity > 0.93 and _fades(darkest, patch, step=25)
        if reflection:
            return float(share)
    return 0.0


def _fades(darkest: NDArray[Any], patch: NDArray[Any], step: float) -> bool:
    """Whether each of three rings around `patch` is `step` darker than the one inside it."""
    radius = float(cv2.distanceTransform(patch, cv2.DIST_L2, 3).max())
    if 20 * radius**2 < np.count_nonzero(patch):  # A thin strip, such as a rail or a margin.
        return False
    width = max(1.5, 0.15 * radius)
    ring = np.ceil(cv2.distanceTransform(1 - patch, cv2.DIST_L2, 3) / width)
    rings = [darkest[ring == number] for number in (1, 2, 3)]
    if not all(map(len, rings)):
        return False
    near, middle, far = (float(np.median(levels)) for levels in rings)
    return near > 175 and near - middle > step and middle - far > step
