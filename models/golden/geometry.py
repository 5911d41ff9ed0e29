"""Poses, masks and thumbnails: the arithmetic of moving between a golden board and a frame."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of

Homography = NDArray[np.floating[Any]]
"""(3, 3), from the golden board's pixels to the frame's."""
Affine = NDArray[np.float64]
"""(2, 3), from the golden board's pixels to the frame's."""
Mask = NDArray[np.uint8]
"""(H, W), 1 inside and 0 outside."""
Outline = NDArray[np.float64]
"""(N, 2) corners of a polygon."""


def halved(image: Image) -> Image:
    """`image` at half its width and height, each pixel the mean of four."""
    width, height = (max(side // 2, 1) for side in size_of(image))
    even = image[: height * 2, : width * 2]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def halvings_to(size_wh: tuple[int, int], longest_side: int) -> int:
    """How often a picture must be halved for no side to exceed `longest_side`."""
    return max(0, int(np.ceil(np.log2(max(size_wh) / longest_side))))


def downsampled(image: Image, halvings: int) -> Image:
    """`image`, halved so many times. Exact halvings are OpenCV's fastest way to shrink."""
    for _ in range(halvings):
        image = halved(image)
    return image


def quantile(values: NDArray[Any], share: float) -> float:
    """The value with this share of `values` below it. `np.quantile` takes ten times as long."""
    rank = round(share * (values.size - 1))
    return float(np.partition(values.ravel(), rank)[rank])


def zoom(factor: float) -> Homography:
    """The homography from a picture's pixels to those of the picture enlarged by `factor`."""
    offset = (factor - 1) / 2
    return np.array([[factor, 0, offset], [0, factor, offset], [0, 0, 1]])


def shift(x: float, y: float) -> Homography:
    """The pose that only moves."""
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def zoomed(pose: Homography, factor: float) -> Homography:
    """The same pose between both pictures enlarged by `factor`."""
    return zoom(factor) @ pose @ zoom(1 / factor)


def homography_of(affine: NDArray[Any]) -> Homography:
    """A (2, 3) transform as a (3, 3) one."""
    return np.vstack([affine, [0, 0, 1]])


def nearest_affine(pose: Homography, points: NDArray[Any]) -> Affine:
    """The affine transform that best follows `pose` at the (N, 2) points."""
    rows = np.column_stack([points, np.ones(len(points))])
    return np.asarray(np.linalg.lstsq(rows, projected(points, pose))[0].T, float)


def degrees_of(pose: NDArray[Any]) -> float:
    """How far a pose turns the board clockwise, from -180 to 180."""
    return float(np.degrees(np.arctan2(pose[1, 0] - pose[0, 1], pose[0, 0] + pose[1, 1])))


def nearest_turn(degrees: float, turns: Sequence[float]) -> float:
    """How many degrees an angle lies from the nearest of some others."""
    return float(np.abs((np.subtract(turns, degrees) + 180) % 360 - 180).min())


def projected(points: NDArray[Any], pose: Homography) -> NDArray[Any]:
    """Move (N, 2) points by a homography."""
    moved = points @ pose[:, :2].T + pose[:, 2]
    return moved[:, :2] / moved[:, 2:]


def warp_back(frame: NDArray[Any], pose: Homography, size_wh: tuple[int, int]) -> NDArray[Any]:
    """A frame, resampled into the golden board's pixels. Beyond its edge it repeats the edge."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(frame, pose, size_wh, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def in_view(pose: Homography, frame_wh: tuple[int, int], size_wh: tuple[int, int]) -> Mask:
    """The golden board's pixels that the frame shows."""
    return polygon_mask(projected(corners_of(frame_wh), np.linalg.inv(pose)), size_wh)


def polygon_mask(points: NDArray[Any], size_wh: tuple[int, int]) -> Mask:
    """The inside of the polygon with these (N, 2) corners."""
    mask = np.zeros(size_wh[::-1], np.uint8)
    cv2.fillPoly(mask, [points.clip(-1e6, 1e6).round().astype(np.int32)], 1)
    return mask


def corners_of(size_wh: tuple[int, int]) -> Outline:
    """A picture's corners, (4, 2), clockwise from the top left."""
    right, bottom = size_wh[0] - 1, size_wh[1] - 1
    return np.array([[0, 0], [right, 0], [right, bottom], [0, bottom]], float)
