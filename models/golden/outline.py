"""Telling the board, with all that is mounted on it, from the belt, rails and floor around it.

The belt stands still while the board moves, so the board is the detail that moves as one. Where
that tells nothing, because nothing moves or all does, it is the colour that surrounds most of the
detail. When in doubt the outline takes in more, since what lies outside it is never inspected.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from boards.images import Image, size_of
from models.golden.geometry import (
    Homography,
    Mask,
    Outline,
    corners_of,
    warp_back,
)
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
from models.golden.solder_mask import SAME_COLOUR, board_by_colour, colours_of
from models.parallel import side_by_side

_CLEARLY_SMALLER = 0.75
_LEAST_EDGED = 0.6
"""Of the outline's length."""
_MOST_OUTSIDE = 0.35
"""How dense the agreeing edges may be outside the outline, against inside."""
_LEAST_SIDE = 32
_SPECK = 0.03


def find_outline(median: Image, pictures: Sequence[Image], poses: Sequence[Homography]) -> Outline:
    """The board in `median`, the median of the good boards' `pictures` at their `poses`."""
    coloured, moving = side_by_side(
        lambda: board_by_colour(median),
        lambda: _moving_as_one(median, pictures, poses) if len(poses) > 1 else None,
    )
    if moving is not None and moving.sum() < _CLEARLY_SMALLER * coloured.sum():
        board = moving  # the belt has the board's colour, or neither has any
    elif moving is not None and not border_of(moving).any():
        # A textured belt can move with the board, and a board can have two colours.
        colours = colours_of(median)
        apart = np.linalg.norm(colours - np.median(border_of(colours), axis=0), axis=2)
        board = coloured | opened((moving > 0) & (apart > SAME_COLOUR), 5)
    else:
        board = coloured  # nothing moves, or the rails move too
    return corners_of(size_of(median)) if board.mean() > WHOLE else _polygon(board)


def _moving_as_one(
    median: Image, pictures: Sequence[Image], poses: Sequence[Homography]
) -> Mask | None:
    """The hull of the edges that agree where the boards are aligned, and not as they stand."""
    size_wh = size_of(median)
    aligned = np.array(
        [slopes_of(warp_back(*one, size_wh)) for one in zip(pictures, poses, strict=True)]
    )
    shared, scatter = energy_of(aligned.mean(axis=0) ** 2), energy_of(aligned.var(axis=0))
    standing = np.array([slopes_of(warp_back(one, np.eye(3), size_wh)) for one in pictures])
    unsteady = energy_of(standing.var(axis=0))
    unsteady = np.mean([warp_back(unsteady, pose, size_wh) for pose in poses], axis=0)
    edges = (shared > EDGE**2) & (shared > (1 + 8 / len(poses)) * scatter)
    moved = edges & (unsteady > 2 * scatter + EDGE**2 / 4)
    board = _without_specks(opened(moved, 3))
    if board.mean() < 0.005 or min(cv2.minAreaRect(cv2.findNonZero(board))[1]) < _LEAST_SIDE:
        return None
    hull = hull_of(board)
    # With no edge all round, this is only the busy middle of a board that fills the picture.
    rim = hull > cv2.erode(hull, disc(3))
    near_edge = cv2.dilate(edges.astype("B"), disc(7)) > 0
    if hull.mean() > WHOLE or near_edge[rim].mean() < _LEAST_EDGED:
        return None
    if edges[hull == 0].mean() > _MOST_OUTSIDE * edges[hull > 0].mean():
        return None
    # A connector at the edge is tall and shiny, so its edges agree less well than the board's.
    near = cv2.dilate(hull, disc(round(2 * OVERHANG * np.sqrt(hull.sum())))) > 0
    looser = near & (shared > (4 * EDGE) ** 2) & (shared > scatter / 2) & (unsteady > scatter)
    hull = hull_of(hull | opened(looser, 3))
    # The hull spans the belt beside a connector. Beyond the board's rectangle, follow the edges.
    enclosed = filled(closed(hull & (edges | looser), 2 * GAP * np.sqrt(hull.sum())))
    board = hull & (enclosed | rectangle_of(hull, 0.75))
    return np.asarray(cv2.erode(board, disc(5)), np.uint8)  # less the reach of the blurs


def _without_specks(mask: Mask) -> Mask:
    """The clusters of `mask` that hold more than a few percent of it."""
    clusters = cv2.connectedComponents(cv2.dilate(mask, disc(max(mask.shape) // 40)))[1]
    sizes = np.bincount(clusters[mask > 0], minlength=clusters.max() + 1)
    return np.asarray((sizes > _SPECK * sizes.sum())[clusters] & (mask > 0), np.uint8)


def _polygon(board: Mask) -> Outline:
    contours = cv2.findContours(board, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    contour = max(contours, key=cv2.contourArea)
    if cv2.contourArea(contour) < WHOLE * board.sum():
        contour = cv2.convexHull(np.vstack(contours))
    return cv2.approxPolyDP(contour, 1, closed=True).reshape(-1, 2).astype(float)
