"""From good boards in any pose to one golden board: their median, with the board outlined."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat
from typing import Any, TypeVar

import cv2
import numpy as np

from boards.errors import DataError
from boards.images import Image, size_of
from models.golden.alignment import Locator, Pose
from models.golden.geometry import (
    Homography,
    Mask,
    Outline,
    corners_of,
    degrees_of,
    downsampled,
    halvings_to,
    homography_of,
    in_view,
    polygon_mask,
    projected,
    warp_back,
    zoom,
    zoomed,
)
from models.golden.lighting import match_lighting
from models.golden.motion import Keypoints, moving_region
from models.golden.outline import find_outline
from models.golden.solder_mask import board_by_colour
from models.golden.template import Template

Item = TypeVar("Item")

_THUMBNAIL_SIDE = 720
_REFINED_AT_SIDE = 1000
"""A `Locator` follows a board at no greater length than this."""
_SURVEYED, _IN_MEDIAN, _IN_SEARCH, _STARTS_TRIED = 24, 9, 8, 3
_BAND = 32
"""So many rows of each picture are sorted together, as they fit the processor's cache."""
_LEAST_COVER = 0.3
"""A place is inspected if this share of the good boards' pictures shows it."""
_SAME_PRODUCT = 0.25
"""The least match between two pictures of one product."""
_ASKEW_DEGREES = 2.5
_MOST_PASSES, _GROWING = 4, 1.15
"""Poses from a part of the board are poor at its far end, where a connector would be cut off."""
_SMALL_PART = 0.35
"""What moves inside a region of one colour is the board if it is no more than this of it."""
_NOT_ONE_PRODUCT = "the good boards do not match each other: are they all of one product?"


@dataclass(frozen=True, eq=False)
class MedianBoard:
    """What `median_board` makes of the good boards."""

    template: Template
    anchored: bool
    """False if there was an anchor, and the boards did not match it."""


def median_board(
    pictures: Sequence[Callable[[], Image]],
    anchor: Image | None,
    outline: Outline | None,
    pool: Executor,
) -> MedianBoard:
    """Align the good boards, and build a template from their median.

    The template has the coordinates of `anchor`, as `outline` does, if the boards match that
    picture. The work on single pictures is done on the `pool`.
    """
    pictures = spread(pictures, _SURVEYED)
    size_wh = size_of(pictures[0]())
    halvings = halvings_to(size_wh, _THUMBNAIL_SIDE)

    def size_and_thumbnail(read: Callable[[], Image]) -> tuple[tuple[int, int], Image]:
        return size_of(image := read()), downsampled(image, halvings)

    sizes, thumbnails = zip(*pool.map(size_and_thumbnail, pictures), strict=True)
    found, small_wh = _first_poses(thumbnails, pool), size_of(thumbnails[0])
    # Each outline gives better poses, which give a better outline, until that stops growing.
    area = 0
    for _ in range(_MOST_PASSES):
        kept = [index for index, pose in enumerate(found) if pose.evidence >= _SAME_PRODUCT]
        if not kept:
            raise DataError(_NOT_ONE_PRODUCT)
        shown, poses = [thumbnails[i] for i in kept], [found[i].homography for i in kept]
        from_base = np.linalg.inv(_central(poses, small_wh))
        poses = [pose @ from_base for pose in poses]
        median = _median(shown, poses, small_wh, pool)
        small = find_outline(median, shown, poses)
        locator = Locator(median, inside := polygon_mask(small, small_wh))
        found = _poses(locator, thumbnails, pool)
        if np.count_nonzero(inside) < _GROWING * area:
            break
        area = int(np.count_nonzero(inside))

    to_golden, anchored = _straightening(small, small_wh), anchor is None
    if anchor is not None:
        (in_anchor,) = _poses(locator, [downsampled(anchor, halvings)], pool)
        if anchored := in_anchor.evidence >= _SAME_PRODUCT:
            to_golden, size_wh = in_anchor.homography, size_of(anchor)
    if outline is None or not anchored:
        outline = _enlarged(small, small_wh, zoom(2**halvings) @ to_golden, size_wh)
    poses = [found[index].homography @ np.linalg.inv(to_golden) for index in kept]
    poses = [zoomed(pose, 2**halvings) for pose in poses]
    cover = np.zeros(size_wh[::-1], np.uint8)
    for index, pose in zip(kept, poses, strict=True):
        cover += in_view(pose, sizes[index], size_wh)
    covered = (cover >= _LEAST_COVER * len(kept)).astype(np.uint8)
    chosen = spread(range(len(kept)), _IN_MEDIAN)
    images = [*pool.map(lambda index: pictures[kept[index]](), chosen)]
    board = polygon_mask(outline, size_wh) & covered
    exact = _refined(images, [poses[index] for index in chosen], board, pool)
    golden = _median(images, exact, size_wh, pool, board)
    return MedianBoard(Template(golden, outline, covered), anchored)


def _refined(
    images: Sequence[Image], poses: Sequence[Homography], board: Mask, pool: Executor
) -> list[Homography]:
    """The poses aligned again, to the median and inside the `board`.

    Then neither the background nor one board's oddities pull them.
    """
    _, _, width, height = cv2.boundingRect(board)
    halvings = halvings_to((width, height), _REFINED_AT_SIDE)
    images = [*pool.map(lambda image: downsampled(image, halvings), images)]
    poses = [zoomed(pose, 0.5**halvings) for pose in poses]
    board = (downsampled(board * 255, halvings) > 0).astype(np.uint8)
    locator = Locator(_median(images, poses, size_of(board), pool, board), board)
    exact = pool.map(locator.refined, images, (Pose(pose, -1, 1) for pose in poses))
    return [zoomed(pose.homography, 2**halvings) for pose in exact]


def outline_of_one(picture: Image) -> Outline:
    """The board in a single picture, which has only its colour to go by."""
    halvings = halvings_to(size_of(picture), _THUMBNAIL_SIDE)
    small = downsampled(picture, halvings)
    outline = find_outline(small, [small], [np.eye(3)])
    return _enlarged(outline, size_of(small), zoom(2**halvings), size_of(picture))


def _enlarged(
    outline: Outline, small_wh: tuple[int, int], pose: Homography, size_wh: tuple[int, int]
) -> Outline:
    """A thumbnail's outline at full size. That of the whole picture stays the whole picture."""
    is_whole = np.array_equal(outline, corners_of(small_wh))
    return corners_of(size_wh) if is_whole else projected(outline, pose)


def _poses(locator: Locator, thumbnails: Sequence[Image], pool: Executor) -> list[Pose]:
    return [*pool.map(lambda thumbnail: locator.poses(thumbnail, _SAME_PRODUCT)[0], thumbnails)]


def _first_poses(thumbnails: Sequence[Image], pool: Executor) -> list[Pose]:
    """Against the board in one picture, which most others match, and so is never a stray."""
    tried = spread(thumbnails, _IN_SEARCH)
    keypoints_of, has_detail = cache(lambda index: pool.submit(Keypoints.of, tried[index])), False
    for start in spread(range(len(tried)), _STARTS_TRIED):
        others = [keypoints_of(index) for index in range(len(tried)) if index != start]
        coloured = board_by_colour(own := tried[start])
        moving = moving_region(own, coloured, [future.result() for future in others])
        is_inside = moving is not None and moving.sum() < _SMALL_PART * coloured.sum()
        for mask in [moving, coloured] if is_inside else [coloured]:
            with suppress(DataError):  # too little detail there
                poses, has_detail = _poses(Locator(own, mask), thumbnails, pool), True
                if 2 * sum(pose.evidence >= _SAME_PRODUCT for pose in poses) > len(poses):
                    return poses
    if has_detail:
        raise DataError(_NOT_ONE_PRODUCT)
    raise DataError("the good boards have too little detail to align frames to")


def _central(poses: Sequence[Homography], size_wh: tuple[int, int]) -> Homography:
    """The pose in the middle of them all, in which the golden picture cuts least from any board."""
    corners = corners_of(size_wh)
    moved = np.array([projected(corners, pose) for pose in poses])
    apart = np.abs(moved[:, None] - moved).max(axis=(2, 3))
    # Boards that lie turned round must not be averaged with the others.
    alike = apart[apart.sum(axis=1).argmin()] < 0.25 * max(size_wh)
    middle = np.median(moved[alike], axis=0)
    return homography_of(cv2.estimateAffinePartial2D(corners, middle, None, cv2.LMEDS)[0])


def _straightening(outline: Outline, size_wh: tuple[int, int]) -> Homography:
    """Lays a board that lies askew along the picture's sides, where it fits in that way."""
    centre, _, degrees = cv2.minAreaRect(outline.astype(np.float32))
    turn = homography_of(cv2.getRotationMatrix2D(centre, (degrees + 45) % 90 - 45, 1))
    corners = projected(outline, turn)
    fits = (corners >= 0).all() and (corners < size_wh).all()
    return turn if fits and abs(degrees_of(turn)) > _ASKEW_DEGREES else np.eye(3)


def _median(
    images: Sequence[Image],
    poses: Sequence[Homography],
    size_wh: tuple[int, int],
    pool: Executor,
    board: Mask | None = None,
) -> Image:
    """Of the aligned images, at each pixel over those that show it.

    Once the `board` is known, they are all lit as the one of middling brightness is.
    """
    layers: list[Any] = [*pool.map(partial(warp_back, size_wh=size_wh), images, poses)]
    views = [in_view(pose, size_of(one), size_wh) for one, pose in zip(images, poses, strict=True)]
    order = np.argsort([sum(cv2.mean(layer, board)) for layer in layers])
    usual = layers[order[len(order) // 2]].copy()
    if board is not None:
        masks = (shown & board for shown in views)
        layers = [*pool.map(match_lighting, layers, repeat(usual), masks)]
    filler, unseen = np.zeros_like(usual), np.ones(usual.shape[:2], np.uint8)
    for layer, hidden in zip(layers, (1 - shown for shown in views), strict=True):
        # Black and white in turn cancel out of a median, and so stand for "not shown".
        cv2.copyTo(filler, hidden, layer)
        cv2.bitwise_not(filler, filler, hidden)
        unseen &= hidden
    tops = range(0, len(usual), _BAND)
    middle = np.vstack([*pool.map(_middle, ([one[y : y + _BAND] for one in layers] for y in tops))])
    return np.asarray(cv2.copyTo(usual, unseen, middle), np.uint8)


def _middle(layers: list[Any]) -> Any:
    """The median of each value, by odd-even transposition sort, a whole layer at a time."""
    for turn in range(len(layers)):
        for index in range(turn % 2, len(layers) - 1, 2):
            pair = layers[index : index + 2]
            layers[index : index + 2] = cv2.min(*pair), cv2.max(*pair)
    return layers[len(layers) // 2]


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most so many of the items, evenly spaced."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]
