"""Outlining a board by its colour: the one that surrounds most of a picture's detail."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image
from models.golden.geometry import Mask
from models.golden.masks import (
    EDGE,
    GAP,
    OVERHANG,
    WHOLE,
    border_of,
    closed,
    disc,
    energy_of,
    filled,
    hull_of,
    opened,
    rectangle_of,
    slopes_of,
)

SAME_COLOUR = 0.13
"""As a distance between `colours_of`."""
_LIGHTNESS_WEIGHT = 0.2
"""Light and copper under the mask change a board's lightness far more than its hue."""
_LEAST_MASK = 0.35
"""Of the board's area."""
_LEAST_DETAIL_INSIDE = 0.3
_VIVID, _DARK = 60, 60
"""As levels of saturation, and of brightness."""


def board_by_colour(median: Image) -> Mask:
    """A vivid solder mask with all it encloses and the parts at its edge, or else everything."""
    whole = np.ones(median.shape[:2], np.uint8)
    saturation = cv2.cvtColor(median, cv2.COLOR_BGR2HSV)[..., 1]
    if not (saturation > _VIVID).any():
        return whole
    colours = colours_of(median)
    detailed = energy_of(slopes_of(median) ** 2) > (2 * EDGE) ** 2
    mask = _commonest_colour(colours, detailed)
    # Gold pads on a black or white board are its most vivid colour, but cover little of it.
    if mask.mean() < 0.02 or hull_of(mask).mean() > min(WHOLE, mask.mean() / _LEAST_MASK):
        return whole
    board = _with_parts(mask, median, colours)
    # With most detail outside it, this may be only a coloured part on a board of no colour.
    untextured = np.asarray(cv2.GaussianBlur(median, (0, 0), 2), np.uint8)
    shapes = energy_of(slopes_of(untextured) ** 2) > (2 * EDGE) ** 2
    share = shapes[cv2.dilate(board, disc(9)) > 0].sum() / max(shapes.sum(), 1)
    vivid = not board.all() and (
        np.median(saturation[mask > 0]) > np.quantile(saturation[board == 0], 0.7) + _VIVID
    )
    return board if vivid and share > _LEAST_DETAIL_INSIDE else whole


def _commonest_colour(colours: NDArray[Any], detailed: NDArray[np.bool_]) -> Mask:
    """The patches of the colour that is commonest near detail, with vivid colours preferred."""
    near_detail = cv2.GaussianBlur(detailed.astype("f"), (0, 0), 12) + 1e-6
    vividness = np.ptp(colours[..., :3], axis=2) + 0.01
    weights = ((near_detail * vividness) ** 2).ravel().astype(float)
    drawn = np.random.default_rng(0).choice(weights.size, 600, p=weights / weights.sum())
    samples = colours.reshape(-1, 4)[drawn]
    alike = np.linalg.norm(samples[:, None] - samples, axis=2) < SAME_COLOUR / 2
    commonest = samples[alike[alike.sum(axis=1).argmax()]].mean(axis=0)
    distances = np.linalg.norm(colours - commonest, axis=2)
    same = distances < SAME_COLOUR
    surround = np.median(border_of(colours), axis=0)
    if np.linalg.norm(surround - commonest) > SAME_COLOUR / 2:
        same &= distances < np.linalg.norm(colours - surround, axis=2)
    count, patches = cv2.connectedComponents(opened(same, 3))
    worth = np.bincount(patches.ravel(), near_detail.ravel(), count)
    worth[0] = 0
    return (worth > 0.02 * worth.sum())[patches].astype(np.uint8)


def _with_parts(mask: Mask, median: Image, colours: NDArray[Any]) -> Mask:
    """A part that crosses the board's edge leaves a bay in the solder mask.

    So does a notch, but a part can have the belt's colour, so every bay is taken in.
    """
    board: Any = filled(mask)
    side = np.sqrt(board.sum())
    rectangle = rectangle_of(closed(board, 2 * GAP * side), 0.45)
    beyond = cv2.dilate(rectangle | board, disc(5)) == 0
    count, numbers = cv2.connectedComponents(opened(rectangle > board, 5))
    board |= rectangle
    dark = median.max(axis=2) < _DARK
    for bay in (numbers == number for number in range(1, count)):
        around = (cv2.dilate(bay.astype("B"), disc(round(2 * OVERHANG * side))) > 0) & beyond
        alike = np.linalg.norm(colours - np.median(colours[bay], axis=0), axis=2) < SAME_COLOUR / 2
        # A black connector cannot be told from a dark gap, so the outline takes in the whole area
        # that the connector could overhang.
        if around.any() and (dark[bay].mean() > 0.75 or alike[around].mean() < 0.35):
            board |= opened(alike & around, 5)
    return closed(board, GAP * side - 2)


def colours_of(image: Image) -> NDArray[np.float32]:
    """Each pixel's colour, (H, W, 4): each channel's share of the total, and the lightness."""
    levels = cv2.medianBlur(image, 5).astype("f") + 20
    total = levels.sum(axis=2, keepdims=True)
    return np.dstack([levels / total, np.log(total) * _LIGHTNESS_WEIGHT])
