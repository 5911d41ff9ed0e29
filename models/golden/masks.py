"""The edges and shapes that outlining a board works with, on thumbnails."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of
from models.golden.geometry import Mask, homography_of, polygon_mask, projected

EDGE = 0.012
"""The least slope of an edge, in the logarithm of brightness for each pixel."""
OVERHANG, GAP = 0.08, 0.08
"""Of the board's side: how far a part may stick out, and the widest gap that is closed."""
WHOLE = 0.9
"""A board with this share of its picture is taken to fill it."""


def slopes_of(image: Image) -> NDArray[np.float32]:
    """The gradient of log brightness, (H, W, 2), which the light's strength does not change."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype("f")
    return np.dstack(np.gradient(cv2.GaussianBlur(np.log(grey + 30), (0, 0), 0.8)))


def energy_of(squares: NDArray[Any]) -> NDArray[Any]:
    """The local strength of edges, (H, W), from squared slopes."""
    return cv2.blur(squares.sum(axis=2), (3, 3))


def border_of(image: NDArray[Any]) -> NDArray[Any]:
    """The pixels along a picture's four sides, or nearly so, since blurs fade out there."""
    return np.concatenate([image[3], image[-4], image[:, 3], image[:, -4]])


def hull_of(mask: NDArray[Any]) -> Mask:
    """The convex hull of a mask that is not empty."""
    return polygon_mask(cv2.convexHull(cv2.findNonZero(mask)).reshape(-1, 2), size_of(mask))


def filled(mask: Mask) -> Mask:
    """The mask with all that it encloses."""
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return np.asarray(cv2.drawContours(mask.copy(), contours, -1, [1], cv2.FILLED), np.uint8)


def rectangle_of(board: Mask, least: float) -> Mask:
    """The rectangle of the board's long edges: without its tabs, and with its corners.

    Its rows and columns are those that the board fills to the share `least`.
    """
    centre, _, degrees = cv2.minAreaRect(cv2.findNonZero(board))
    size_wh, side = size_of(board), 2 * max(board.shape)
    upright = cv2.getRotationMatrix2D(centre, degrees, 1)
    upright[:, 2] += side / 2 - np.array(centre)
    turned = cv2.warpAffine(board, upright, (side, side), flags=cv2.INTER_NEAREST)
    (left, right), (top, bottom) = (
        np.flatnonzero(counts > least * counts.max())[[0, -1]]
        for counts in (turned.sum(axis=0), turned.sum(axis=1))
    )
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)
    return polygon_mask(projected(corners, np.linalg.inv(homography_of(upright))), size_wh)


def opened(mask: NDArray[Any], diameter: float) -> Mask:
    """The mask without what is narrower than `diameter`."""
    return np.asarray(cv2.morphologyEx(mask.astype("B"), cv2.MORPH_OPEN, disc(int(diameter))), "B")


def closed(mask: Mask, diameter: float) -> Mask:
    """The mask with the gaps filled that are narrower than `diameter`."""
    margin = max(int(diameter), 1)
    padded = cv2.morphologyEx(np.pad(mask, margin), cv2.MORPH_CLOSE, disc(margin))
    return np.asarray(padded[margin:-margin, margin:-margin], np.uint8)


def disc(diameter: int) -> NDArray[Any]:
    """A round structuring element."""
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter | 1, diameter | 1))
