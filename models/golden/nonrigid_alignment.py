"""Following the few pixels by which a bowed board, a lens or a scanner departs from one pose.

The shifts are DIS optical flow (Kroeger et al., 2016), clipped and smoothed.
"""

import cv2
import numpy as np

from boards.images import Image, size_of

_MAX_SHIFT = 4
_FLOW_SIGMA = 20
"""In pixels: so much wider than a defect that the golden board cannot bend to imitate one."""
_SIDES, _MOST_PIXELS = range(64, 32_767), 8_000_000
_MOST_WITH_OVERLAP = 2_500_000
"""Overlapping patches take three times as long, and gain about a hundredth of a pixel."""
_FLOW_DOWNSAMPLING = 8
_LEFT_APART = 0.75
_APART, _SHARE_APART = 25, 0.004
"""The search takes as long as the network, so frames with fewer pixels apart go without."""


def align_nonrigid(golden: Image, frame: Image) -> Image:
    """An aligned golden board, moved locally by at most `_MAX_SHIFT` pixels each way."""
    width, height = size_of(frame)
    if width not in _SIDES or height not in _SIDES or width * height > _MOST_PIXELS:
        return golden
    theirs, ours = _half_grey(frame), _half_grey(golden)
    if (apart := _share_apart(theirs, ours)) < _SHARE_APART:
        return golden
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(0)
    if width * height > _MOST_WITH_OVERLAP:
        search.setPatchStride(search.getPatchSize())
    search.setVariationalRefinementIterations(0)
    halves = search.calc(theirs, ours, np.empty(0))
    flow = 2 * cv2.resize(
        halves.clip(-_MAX_SHIFT / 2, _MAX_SHIFT / 2, out=halves),
        (width // _FLOW_DOWNSAMPLING, height // _FLOW_DOWNSAMPLING),
        interpolation=cv2.INTER_AREA,
    )
    flow = cv2.resize(
        cv2.GaussianBlur(flow, (0, 0), _FLOW_SIGMA / _FLOW_DOWNSAMPLING), (width, height)
    )
    by_shifts = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    moved = cv2.remap(golden, flow, None, by_shifts, borderMode=cv2.BORDER_REPLICATE)
    # Where bending explains little, the difference is a defect or focus, and it would only blur it.
    helps = _share_apart(theirs, _half_grey(moved)) < apart * _LEFT_APART
    return np.asarray(moved, np.uint8) if helps else golden


def _half_grey(image: np.ndarray) -> np.ndarray:
    return cv2.pyrDown(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))


def _share_apart(one: np.ndarray, other: np.ndarray) -> float:
    return np.count_nonzero(cv2.absdiff(one, other) > _APART) / one.size
