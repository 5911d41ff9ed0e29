"""The first step of teaching: from pictures in any pose to one canvas with the board outlined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from boards.errors import DataError
from boards.images import Image, size_of
from models.golden.lighting import match_lighting
from models.reference.canvas import Canvas
from models.reference.outline import Outline, changing_region, find_outline, propose_outline
from models.reference.registration import (
    SEARCH_SIDE,
    Homography,
    Locator,
    Mask,
    corners_of,
    downsampled,
    halvings_to,
    in_view,
    polygon_mask,
    projected,
    warp_to_reference,
    zoom,
    zoomed,
)

_SURVEYED, _IN_TEMPLATE = 24, 7
_STARTS_TRIED, _TRIED_ON = 3, 4
_LEAST_COVER = 0.3
"""A place is inspected if this share of the good boards' pictures shows it."""
_SAME_PRODUCT = 0.42


@dataclass(frozen=True, eq=False)
class Survey:
    """The canvas, how well a good board usually matches it, and whether it took the anchor."""

    canvas: Canvas
    usual_match: float
    anchored: bool


def survey(
    pictures: Sequence[Callable[[], Image]], anchor: Image | None, outline: Outline | None
) -> Survey:
    """The canvas takes the pixels of `anchor`, as `outline` does, if the boards match it."""
    pictures = _spread(pictures, _SURVEYED)
    halvings = halvings_to(size_of(pictures[0]()), SEARCH_SIDE)
    sizes, thumbnails = zip(
        *((size_of(i), downsampled(i, halvings)) for i in (p() for p in pictures)), strict=True
    )
    start, locator = _best_start(thumbnails)
    found = [locator.locate(thumbnail) for thumbnail in thumbnails]
    kept = [index for index, pose in enumerate(found) if pose.match >= _SAME_PRODUCT]
    if 2 * len(kept) <= len(found) and len(found) > 1:
        raise DataError("the good boards do not match each other: are they all of one product?")
    thumbnails = tuple(thumbnails[index] for index in kept)
    poses = [found[index].homography for index in kept]

    anchor_pose = None if anchor is None else locator.locate(downsampled(anchor, halvings))
    if anchor is not None and anchor_pose and anchor_pose.match >= _SAME_PRODUCT:
        base, size_wh, anchored = anchor_pose.homography, size_of(anchor), True
    else:
        size_wh, anchored = sizes[start], anchor is None
        base = _central(poses, (size_wh[0] >> halvings, size_wh[1] >> halvings))
    small_wh = size_wh[0] >> halvings, size_wh[1] >> halvings
    poses = [pose @ np.linalg.inv(base) for pose in poses]
    median = _median(thumbnails, poses, small_wh)
    if outline is None or not anchored:
        outline = projected(find_outline(median, thumbnails, poses), zoom(2**halvings))
        if np.allclose(cv2.contourArea(outline.astype("f")), np.prod(size_wh), rtol=0.03):
            outline = corners_of(size_wh)

    poses = [zoomed(pose, 2**halvings) for pose in poses]
    cover = np.zeros(size_wh[::-1], np.uint8)
    for index, pose in zip(kept, poses, strict=True):
        cover += in_view(pose, sizes[index], size_wh)
    covered = (cover >= _LEAST_COVER * len(kept)).astype(np.uint8)
    chosen = np.argsort([-found[index].match for index in kept], kind="stable")[:_IN_TEMPLATE]
    images = [pictures[kept[index]]() for index in chosen]
    canvas = Canvas(_median(images, [poses[index] for index in chosen], size_wh), outline, covered)

    # Once more, now that the background has no say and no single board's oddities do.
    exact = [canvas.locate(image, sure=_SAME_PRODUCT) for image in images]
    canvas = Canvas(_median(images, [pose.homography for pose in exact], size_wh), outline, covered)
    matches = [
        canvas.locate(pictures[i](), _SAME_PRODUCT).match for i in _spread(kept, _IN_TEMPLATE)
    ]
    return Survey(canvas, float(np.median(matches)), anchored)


def _best_start(thumbnails: Sequence[Image]) -> tuple[int, Locator]:
    """The picture and the part of it that the others match best, so never a stray picture."""
    trials: list[tuple[Any, int, Locator]] = []
    for index in _spread(range(len(thumbnails)), _STARTS_TRIED):
        own = thumbnails[index]
        others = _spread([other for other in thumbnails if other is not own], _TRIED_ON)
        masks: list[Any] = [polygon_mask(propose_outline(own), size_of(own))]
        masks += [changing_region(own, others), np.ones(own.shape[:2], np.uint8)]
        for number, mask in enumerate(masks):
            if mask is None or (number == 2 and trials):
                continue
            try:
                locator = Locator(own, mask)
            except DataError:  # too little detail there
                continue
            matches = [locator.locate(other, sure=_SAME_PRODUCT).match for other in others]
            trials.append((np.median(matches or [1]), index, locator))
    if not trials:
        raise DataError("the good boards have too little detail to align frames to")
    return max(trials, key=lambda trial: trial[0])[1:]


def _central(poses: Sequence[Homography], size_wh: tuple[int, int]) -> Homography:
    """The pose in the middle of them all, in which the canvas cuts least from any board."""
    corners = corners_of(size_wh)
    moved = np.array([projected(corners, pose) for pose in poses])
    apart = np.abs(moved[:, None] - moved).max(axis=(2, 3))
    # Boards that lie turned round must not be averaged with the others.
    alike = apart[apart.sum(axis=1).argmin()] < 0.25 * max(size_wh)
    middle = moved[alike].mean(axis=0)
    return np.asarray(cv2.getPerspectiveTransform(corners.astype("f"), middle.astype("f")), float)


def _median(
    images: Sequence[Image], poses: Sequence[Homography], size_wh: tuple[int, int]
) -> Image:
    """Of the aligned images in the first one's light, at each pixel over those that show it."""
    first = warp_to_reference(images[0], poses[0], size_wh)
    layers: list[Any] = []
    filler, unseen = np.zeros_like(first), np.ones(first.shape[:2], np.uint8)
    for image, pose in zip(images, poses, strict=True):
        shown: Mask = in_view(pose, size_of(image), size_wh)
        moved = match_lighting(warp_to_reference(image, pose, size_wh), first, shown)
        # Black and white in turn cancel out of a median, and so stand for "not shown".
        layers.append(cv2.copyTo(filler, 1 - shown, moved))
        cv2.bitwise_not(filler, filler, 1 - shown)
        unseen &= 1 - shown
    for turn in range(len(layers)):  # odd-even transposition sort, a whole picture at a time
        for index in range(turn % 2, len(layers) - 1, 2):
            pair = layers[index : index + 2]
            layers[index : index + 2] = cv2.min(*pair), cv2.max(*pair)
    return np.asarray(cv2.copyTo(first, unseen, layers[len(layers) // 2]), np.uint8)


def _spread(items: Sequence[Any], most: int) -> list[Any]:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]
