"""Telling the board from the rails, belt and floor around it.

The board is the colour that surrounds most of the picture's detail, with all that this colour
encloses. GrabCut (Rother et al., 2004) then settles its notches and the parts at its edge. Where
the board lies somewhere else in each picture, it is also the detail that moves as one.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of
from models.reference.registration import (
    Homography,
    Mask,
    corners_of,
    log_detail,
    polygon_mask,
    projected,
    warp_to_reference,
)

Outline = NDArray[np.float64]
"""(N, 2) corners of a polygon."""

_SAME_COLOUR = 0.13
_LIGHTNESS_WEIGHT = 0.2
"""Light and copper under the mask change a board's lightness far more than its hue."""
_DETAIL = 0.06
_LEAST_DETAIL_INSIDE = 0.6
_CLEARLY_SMALLER = 0.75
_LEAST_MOVE = 2
_VIVID = 60


def find_outline(
    median: Image, thumbnails: Sequence[Image], poses: Sequence[Homography]
) -> Outline:
    """The board in the median of the aligned good boards, or the whole picture when in doubt.

    The median has lost whatever moves or changes behind the board. So if much detail is left
    outside the outline, it may well belong to the product.
    """
    outline, detailed = propose_outline(median), _detailed(median)
    inside = polygon_mask(outline, size_of(median))
    share = detailed[cv2.dilate(inside, _disc(9)) > 0].sum() / max(detailed.sum(), 1)
    # A plain board between busy rails holds little of the detail, but its solder mask is vivid.
    saturation = cv2.cvtColor(median, cv2.COLOR_BGR2HSV)[..., 1]
    around = saturation[inside == 0]
    vivid = around.size and np.median(saturation[inside > 0]) > np.quantile(around, 0.8) + _VIVID
    if share < _LEAST_DETAIL_INSIDE / (3 if vivid else 1):
        outline = corners_of(size_of(median))
    moving = _moving_together(median, thumbnails, poses)
    if moving is not None and _area(moving) < _CLEARLY_SMALLER * _area(outline):
        outline = moving
    return _squared_off(outline)


def changing_region(thumbnail: Image, others: Sequence[Image]) -> Mask | None:
    """Where a picture differs from the others as they stand: a board moved on a still belt."""
    differences = [
        cv2.blur(np.abs(log_detail(thumbnail) - log_detail(other)), (5, 5))
        for other in others
        if other.shape == thumbnail.shape
    ]
    if not differences:
        return None
    changed: Any = (np.median(differences, axis=0) > _DETAIL / 2).astype(np.uint8)
    changed = cv2.morphologyEx(changed, cv2.MORPH_OPEN, _disc(3))
    if not changed.any():
        return None
    region = polygon_mask(_hull(changed), size_of(thumbnail))
    return region if 0.05 < region.mean() < _CLEARLY_SMALLER else None


def _moving_together(
    median: Image, thumbnails: Sequence[Image], poses: Sequence[Homography]
) -> Outline | None:
    """The detail that agrees better aligned than unaligned, where the boards' places differ.

    This finds a black or white board on a grey belt, which colour cannot.
    """
    size_wh = size_of(median)
    centres = [projected(np.array([size_wh]) / 2, pose)[0] for pose in poses]
    if len(poses) < 3 or np.std(centres, axis=0).max() < _LEAST_MOVE:
        return None
    details = [log_detail(thumbnail, 0.7, 5) for thumbnail in thumbnails]
    aligned = np.array(
        [warp_to_reference(*pair, size_wh) for pair in zip(details, poses, strict=True)]
    )
    still = np.array([warp_to_reference(detail, np.eye(3), size_wh) for detail in details])
    shared, scatter, scatter_still = (
        cv2.blur(energy, (3, 3))
        for energy in (aligned.mean(axis=0) ** 2, aligned.var(axis=0), still.var(axis=0))
    )
    agreeing = (
        (shared > (_DETAIL / 6) ** 2) & (shared > 2 * scatter) & (scatter_still > 2 * scatter)
    )
    board = cv2.morphologyEx(agreeing.astype(np.uint8), cv2.MORPH_OPEN, _disc(3))
    # Less the reach of the blurs, which spread the board's edge over the belt.
    if board.mean() < 0.01 or not (board := cv2.erode(_filled(board), _disc(7))).any():
        return None
    return _hull(board)


def _squared_off(outline: Outline) -> Outline:
    """Four corners where they nearly fit, which takes in the pads at a board's corners."""
    hull = cv2.convexHull(outline.astype(np.float32))
    if len(hull) <= 4:
        return outline
    corners = cv2.approxPolyN(hull, 4).reshape(-1, 2).astype(float)
    return corners if _area(outline) > 0.96 * _area(corners) else outline


def _area(outline: Outline) -> float:
    return cv2.contourArea(outline.astype(np.float32))


def _hull(mask: NDArray[Any]) -> Outline:
    return cv2.convexHull(cv2.findNonZero(mask)).reshape(-1, 2).astype(float)


def _filled(mask: NDArray[Any]) -> Mask:
    return polygon_mask(_hull(mask), size_of(mask))


def propose_outline(thumbnail: Image) -> Outline:
    """The likeliest board in one picture of up to about 400 px."""
    coloured = _of_board_colour(thumbnail)
    if coloured.mean() < 0.02:
        return corners_of(size_of(thumbnail))
    hull = _filled(coloured)
    if hull.mean() > 0.97:
        return corners_of(size_of(thumbnail))
    seeds = np.where(hull, cv2.GC_PR_FGD, cv2.GC_BGD).astype(np.uint8)
    seeds[cv2.dilate(hull, _disc(9)) > hull] = cv2.GC_PR_BGD
    seeds[coloured > 0] = cv2.GC_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(thumbnail, seeds, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, 1)
    board: Any = np.isin(seeds, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.uint8)
    # A narrow bay in the edge is a part that has the colour of the rails, not a notch.
    bay = max(size_of(thumbnail)) // 16
    padded = cv2.morphologyEx(np.pad(board, bay), cv2.MORPH_CLOSE, _disc(bay))
    board = cv2.morphologyEx(padded[bay:-bay, bay:-bay], cv2.MORPH_OPEN, _disc(5))
    contours = cv2.findContours(board, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    largest = max(contours, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) < 0.8 * hull.sum():
        largest = cv2.convexHull(cv2.findNonZero(hull))
    corners = cv2.approxPolyDP(largest, 1.5, closed=True).reshape(-1, 2).astype(float)
    return corners if len(corners) >= 3 else corners_of(size_of(thumbnail))


def _of_board_colour(thumbnail: Image) -> Mask:
    levels = cv2.medianBlur(thumbnail, 5).astype(np.float32) + 20
    total = levels.sum(axis=2, keepdims=True)
    colours = np.dstack([levels / total, np.log(total) * _LIGHTNESS_WEIGHT])
    near_detail = cv2.GaussianBlur(_detailed(thumbnail).astype(np.float32), (0, 0), 12) + 1e-6
    weights = near_detail.ravel().astype(float) ** 2
    drawn = np.random.default_rng(0).choice(weights.size, 600, p=weights / weights.sum())
    samples = colours.reshape(-1, 4)[drawn]
    alike = np.linalg.norm(samples[:, None] - samples, axis=2) < _SAME_COLOUR
    commonest = samples[alike[alike.sum(axis=1).argmax()]].mean(axis=0)
    coloured: Any = (np.linalg.norm(colours - commonest, axis=2) < _SAME_COLOUR).astype(np.uint8)
    coloured = cv2.morphologyEx(coloured, cv2.MORPH_OPEN, _disc(3))
    count, patches = cv2.connectedComponents(coloured)
    worth = np.bincount(patches.ravel(), near_detail.ravel(), count)
    worth[0] = 0
    return (worth > 0.03 * worth.sum())[patches].astype(np.uint8)


def _detailed(thumbnail: Image) -> NDArray[np.bool_]:
    return np.abs(log_detail(thumbnail)) > _DETAIL


def _disc(diameter: int) -> NDArray[Any]:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter | 1, diameter | 1))
