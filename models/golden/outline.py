"""Telling the board, with all that is mounted on it, from the belt, rails and floor around it.

The belt stands still while the board moves, so the board is the detail that moves as one. Where
that tells nothing, because nothing moves or all does, it is the colour that surrounds most of the
detail. When in doubt the outline takes in more, since what lies outside it is never inspected.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of
from models.golden.geometry import (
    Homography,
    Mask,
    Outline,
    corners_of,
    polygon_mask,
    projected,
    warp_back,
)

_EDGE = 0.012
"""The least slope of an edge, in the logarithm of brightness for each pixel."""
_CLEARLY_SMALLER = 0.75
_LEAST_EDGED = 0.6
_MOST_OUTSIDE = 0.35
_LEAST_SIDE = 32
_SPECK = 0.03
_WHOLE = 0.9
_SAME_COLOUR = 0.13
_LIGHTNESS_WEIGHT = 0.2
"""Light and copper under the mask change a board's lightness far more than its hue."""
_LEAST_DETAIL_INSIDE = 0.97
_LEAST_MASK = 0.35
_VIVID = 60
_DARK = 60
_OVERHANG, _NOTCH = 0.08, 0.08
"""Of the board's side: how far a part may stick out, and the least width of a notch."""


def find_outline(median: Image, pictures: Sequence[Image], poses: Sequence[Homography]) -> Outline:
    """The board in `median`, the median of the good boards' `pictures` at their `poses`."""
    moving = _moving_as_one(median, pictures, poses) if len(poses) > 1 else None
    coloured = board_by_colour(median)
    if moving is not None and moving.sum() < _CLEARLY_SMALLER * coloured.sum():
        board = moving  # the belt has the board's colour, or neither has any
    elif moving is not None and not _border(moving).any():
        # A textured belt can move with the board, and a board can have two colours.
        colours = _colours(median)
        apart = np.linalg.norm(colours - np.median(_border(colours), axis=0), axis=2)
        board = coloured | _opened((moving > 0) & (apart > _SAME_COLOUR), 5)
    else:
        board = coloured  # nothing moves, or the rails move too
    return corners_of(size_of(median)) if board.mean() > _WHOLE else _polygon(board)


def _moving_as_one(
    median: Image, pictures: Sequence[Image], poses: Sequence[Homography]
) -> Mask | None:
    """The hull of the edges that agree where the boards are aligned, and not as they stand."""
    size_wh = size_of(median)
    aligned = np.array(
        [_slopes(warp_back(*one, size_wh)) for one in zip(pictures, poses, strict=True)]
    )
    shared, scatter = _energy(aligned.mean(axis=0) ** 2), _energy(aligned.var(axis=0))
    standing = np.array([_slopes(warp_back(one, np.eye(3), size_wh)) for one in pictures])
    unsteady = _energy(standing.var(axis=0))
    unsteady = np.mean([warp_back(unsteady, pose, size_wh) for pose in poses], axis=0)
    edges = (shared > _EDGE**2) & (shared > (1 + 8 / len(poses)) * scatter)
    moved = edges & (unsteady > 2 * scatter + _EDGE**2 / 4)
    board = _without_specks(_opened(moved, 3))
    if board.mean() < 0.005 or min(cv2.minAreaRect(cv2.findNonZero(board))[1]) < _LEAST_SIDE:
        return None
    hull = _hull(board)
    # With no edge all round, this is only the busy middle of a board that fills the picture.
    rim = hull > cv2.erode(hull, _disc(3))
    near_edge = cv2.dilate(edges.astype("B"), _disc(7)) > 0
    if hull.mean() > _WHOLE or near_edge[rim].mean() < _LEAST_EDGED:
        return None
    if edges[hull == 0].mean() > _MOST_OUTSIDE * edges[hull > 0].mean():
        return None
    # A connector at the edge is tall and shiny, so its edges agree less well than the board's.
    near = cv2.dilate(hull, _disc(round(2 * _OVERHANG * np.sqrt(hull.sum())))) > 0
    looser = near & (shared > (4 * _EDGE) ** 2) & (shared > scatter / 2) & (unsteady > scatter)
    hull = _hull(hull | _opened(looser, 3))
    # The hull spans the belt beside a connector. Beyond the board's rectangle, follow the edges.
    enclosed = _filled(_closed(hull & (edges | looser), 2 * _NOTCH * np.sqrt(hull.sum())))
    board = hull & (enclosed | _rectangle(hull, 0.75))
    return np.asarray(cv2.erode(board, _disc(5)), np.uint8)  # less the reach of the blurs


def board_by_colour(median: Image) -> Mask:
    """The solder mask with all that it encloses and the parts at its edge, or else everything."""
    colours, whole = _colours(median), np.ones(median.shape[:2], np.uint8)
    detailed = _energy(_slopes(median) ** 2) > (2 * _EDGE) ** 2
    mask = _commonest_colour(colours, detailed)
    # Gold pads on a black or white board are its most vivid colour, but cover little of it.
    if mask.mean() < 0.02 or _hull(mask).mean() > min(_WHOLE, mask.mean() / _LEAST_MASK):
        return whole
    board = _with_parts(mask, median, colours)
    # If much detail is left outside, it may well belong to the product. But a plain board between
    # busy rails holds little of the detail, and is known by its vivid solder mask.
    share = detailed[cv2.dilate(board, _disc(9)) > 0].sum() / max(detailed.sum(), 1)
    saturation = cv2.cvtColor(median, cv2.COLOR_BGR2HSV)[..., 1]
    vivid = not board.all() and (
        np.median(saturation[mask > 0]) > np.quantile(saturation[board == 0], 0.7) + _VIVID
    )
    return board if vivid or share > _LEAST_DETAIL_INSIDE else whole


def _commonest_colour(colours: NDArray[Any], detailed: NDArray[np.bool_]) -> Mask:
    """The patches of the colour that is commonest near detail, with vivid colours preferred."""
    near_detail = cv2.GaussianBlur(detailed.astype("f"), (0, 0), 12) + 1e-6
    vividness = np.ptp(colours[..., :3], axis=2) + 0.01
    weights = ((near_detail * vividness) ** 2).ravel().astype(float)
    drawn = np.random.default_rng(0).choice(weights.size, 600, p=weights / weights.sum())
    samples = colours.reshape(-1, 4)[drawn]
    alike = np.linalg.norm(samples[:, None] - samples, axis=2) < _SAME_COLOUR / 2
    commonest = samples[alike[alike.sum(axis=1).argmax()]].mean(axis=0)
    distances = np.linalg.norm(colours - commonest, axis=2)
    same = distances < _SAME_COLOUR
    surround = np.median(_border(colours), axis=0)
    if np.linalg.norm(surround - commonest) > _SAME_COLOUR / 2:
        same &= distances < np.linalg.norm(colours - surround, axis=2)
    count, patches = cv2.connectedComponents(_opened(same, 3))
    worth = np.bincount(patches.ravel(), near_detail.ravel(), count)
    worth[0] = 0
    return (worth > 0.02 * worth.sum())[patches].astype(np.uint8)


def _with_parts(mask: Mask, median: Image, colours: NDArray[Any]) -> Mask:
    """A part that crosses the board's edge leaves a bay in the solder mask, as a notch does."""
    board: Any = _filled(mask)
    side = np.sqrt(board.sum())
    rectangle = _rectangle(_closed(board, 2 * _NOTCH * side), 0.45)
    beyond = cv2.dilate(rectangle | board, _disc(5)) == 0
    count, numbers = cv2.connectedComponents(_opened(rectangle > board, 5))
    board |= rectangle
    dark = median.max(axis=2) < _DARK
    for bay in (numbers == number for number in range(1, count)):
        around = (cv2.dilate(bay.astype("B"), _disc(round(2 * _OVERHANG * side))) > 0) & beyond
        if not around.any():
            continue
        like_bay, like_around = (
            np.linalg.norm(colours - np.median(colours[place], axis=0), axis=2) < tolerance
            for place, tolerance in ((bay, _SAME_COLOUR / 2), (around, _SAME_COLOUR))
        )
        # A black connector cannot be told from a dark gap, so that counts as a part.
        board[_opened(bay & like_around & ~dark, _NOTCH * side) > 0] = 0
        if dark[bay].mean() > 0.75 or like_bay[around].mean() < 0.35:
            board |= _opened(like_bay & around, 5)
    return _closed(board, _NOTCH * side - 2)


def _rectangle(board: Mask, least: float) -> Mask:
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
    return polygon_mask(projected(corners, np.linalg.inv([*upright, (0, 0, 1)])), size_wh)


def _without_specks(mask: Mask) -> Mask:
    """The clusters of `mask` that hold more than a few percent of it."""
    clusters = cv2.connectedComponents(cv2.dilate(mask, _disc(max(mask.shape) // 40)))[1]
    sizes = np.bincount(clusters[mask > 0], minlength=clusters.max() + 1)
    return np.asarray((sizes > _SPECK * sizes.sum())[clusters] & (mask > 0), np.uint8)


def _polygon(board: Mask) -> Outline:
    contours = cv2.findContours(board, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    contour = max(contours, key=cv2.contourArea)
    if cv2.contourArea(contour) < _WHOLE * board.sum():
        contour = cv2.convexHull(np.vstack(contours))
    return cv2.approxPolyDP(contour, 1, closed=True).reshape(-1, 2).astype(float)


def _border(image: NDArray[Any]) -> NDArray[Any]:
    """The pixels along a picture's four sides, or nearly so, since blurs fade out there."""
    return np.concatenate([image[3], image[-4], image[:, 3], image[:, -4]])


def _filled(mask: Mask) -> Mask:
    """With all that it encloses."""
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return np.asarray(cv2.drawContours(mask.copy(), contours, -1, [1], cv2.FILLED), np.uint8)


def _hull(mask: NDArray[Any]) -> Mask:
    return polygon_mask(cv2.convexHull(cv2.findNonZero(mask)).reshape(-1, 2), size_of(mask))


def _colours(image: Image) -> NDArray[np.float32]:
    """(H, W, 4): each channel's share of the total, and the total."""
    levels = cv2.medianBlur(image, 5).astype("f") + 20
    total = levels.sum(axis=2, keepdims=True)
    return np.dstack([levels / total, np.log(total) * _LIGHTNESS_WEIGHT])


def _slopes(image: Image) -> NDArray[np.float32]:
    """(H, W, 2): the gradient of log brightness, which the light's strength does not change."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype("f")
    return np.dstack(np.gradient(cv2.GaussianBlur(np.log(grey + 30), (0, 0), 0.8)))


def _energy(squares: NDArray[Any]) -> NDArray[Any]:
    return cv2.blur(squares.sum(axis=2), (3, 3))


def _opened(mask: NDArray[Any], diameter: float) -> Mask:
    """Without what is narrower than `diameter`."""
    return np.asarray(cv2.morphologyEx(mask.astype("B"), cv2.MORPH_OPEN, _disc(int(diameter))), "B")


def _closed(mask: Mask, diameter: float) -> Mask:
    """With the gaps filled that are narrower than `diameter`."""
    margin = max(int(diameter), 1)
    closed = cv2.morphologyEx(np.pad(mask, margin), cv2.MORPH_CLOSE, _disc(margin))
    return np.asarray(closed[margin:-margin, margin:-margin], np.uint8)


def _disc(diameter: int) -> NDArray[Any]:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter | 1, diameter | 1))
