"""Small pictures of one place: on its own board, and on the product's good boards."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from agent.store.products import Outline
from boards.images import Image, image_size, read_image
from models.golden.frame_check import USUAL_MATCH, find_board
from models.golden.geometry import Affine, corners_of, nearest_affine, zoomed
from models.golden.template import Template

SIDE = 128
_CONTEXT = 2.2
"""A crop is this many times as wide as its box, as on the pages."""
_LEAST_PIXELS = 40
_ALIGNED_SIDE = 1000


def window(xyxy: Sequence[float]) -> Affine:
    """The affine transform from the pixels of a box's crop to those of its picture."""
    left, top, right, bottom = xyxy
    side = max(_CONTEXT * max(right - left, bottom - top), _LEAST_PIXELS)
    step = side / SIDE
    return np.array([[step, 0, (left + right - side) / 2], [0, step, (top + bottom - side) / 2]])


def chained(first: Affine, then: Affine) -> Affine:
    """The affine transform that applies one and then the other."""
    return np.asarray(then @ np.vstack([first, [0, 0, 1]]))


def on_golden(xyxy: Sequence[float], to_frame: Sequence[Sequence[float]] | None) -> Affine:
    """The transform from a box's crop to the same place in the golden board's picture."""
    if to_frame is None:
        return window(xyxy)
    return chained(window(xyxy), np.asarray(cv2.invertAffineTransform(np.array(to_frame, float))))


def cut(picture: Image, to_picture: Affine) -> Image:
    """Cut out a crop of shape (SIDE, SIDE, 3). Beyond the picture's edge it repeats the edge."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(picture, to_picture, (SIDE, SIDE), None, flags, cv2.BORDER_REPLICATE)
    return np.asarray(crop, np.uint8)


@lru_cache(maxsize=2)
def recent_picture(path: Path) -> Image:
    """Read a stored picture. The last few are kept, as several crops of one come in a row."""
    return read_image(path)


@lru_cache(maxsize=256)
def good_board_pose(golden: Path, outline: Outline, good: Path) -> Affine:
    """The transform from the golden board to a good board. Raises `DataError` if none fits."""
    scale = min(1.0, _ALIGNED_SIDE / max(image_size(golden)))
    corners = np.array(outline) if outline else corners_of(image_size(golden))
    template = Template(read_image(golden, scale), corners * scale)
    pose, *_ = find_board(template, read_image(good, scale), scale, USUAL_MATCH, (0,))
    return nearest_affine(zoomed(pose.homography, 1 / scale), corners)
