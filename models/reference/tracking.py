"""A quick pose for a board that lies about as the good ones did, either way round.

Template matching gives the shift, and pyramidal Lucas-Kanade follows the template's corners from
there. Nothing here checks the result: a wrong pose simply fails the comparison that follows.
"""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of
from models.reference.registration import Homography, Mask, downsampled, halvings_to, projected

_CORNERS, _LEAST_CORNERS = 90, 12
_SHIFT_SIDE = 128
_WINDOW, _LEVELS = (15, 15), 3
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02)
_INLIER_PIXELS = 0.5


class CornerTracker:
    """`board` (H, W) marks the part of `template` that moves with the product."""

    def __init__(self, template: Image, board: Mask) -> None:
        self._detail = _detail(grey := _grey(template))
        # A corner on the rim would follow the background as much as the board.
        inner = cv2.erode(board, np.ones(_WINDOW, np.uint8), borderValue=[0])
        apart = np.sqrt(np.count_nonzero(board) / _CORNERS) / 2
        self._corners = cv2.goodFeaturesToTrack(self._detail, _CORNERS, 0.02, apart, mask=inner)
        self._halvings = halvings_to(size_of(template), _SHIFT_SIDE)
        self._shapes = self._shapes_of(grey) * downsampled(inner, self._halvings)

    def poses(self, frame: Image) -> Iterator[Homography]:
        """From the template's pixels to the frame's: upright first, and then turned round."""
        if self._corners is None or len(self._corners) < _LEAST_CORNERS:
            return
        grey = _grey(frame)
        if (pose := self._track(grey)) is not None:
            yield pose
        if (pose := self._track(cv2.flip(grey, -1))) is not None:
            right, bottom = (side - 1 for side in size_of(frame))
            yield np.array([[-1, 0, right], [0, -1, bottom], [0, 0, 1]]) @ pose

    def _track(self, grey: NDArray[Any]) -> Homography | None:
        below, right = np.subtract(self._detail.shape, grey.shape).clip(0).tolist()
        grey = cv2.copyMakeBorder(grey, 0, below, 0, right, cv2.BORDER_REPLICATE)
        grey = grey[: self._detail.shape[0], : self._detail.shape[1]]
        reach = max(self._shapes.shape) // 4
        fit = cv2.matchTemplate(np.pad(self._shapes_of(grey), reach), self._shapes, cv2.TM_CCORR)
        shift = np.subtract(cv2.minMaxLoc(fit)[3], reach) * 2**self._halvings
        pose: Homography | None = np.array([[1, 0, shift[0]], [0, 1, shift[1]], [0, 0, 1.0]])
        detail = _detail(grey)
        # The second turn starts close, and so regains the corners that the first one lost.
        for levels in (_LEVELS, 0):
            pose = None if pose is None else self._refined(pose, detail, levels)
        return pose

    def _refined(self, pose: Homography, detail: NDArray[Any], levels: int) -> Homography | None:
        corners = self._corners[:, 0]
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            self._detail,
            detail,
            corners,
            projected(corners, pose).astype(np.float32),
            winSize=_WINDOW,
            maxLevel=levels,
            criteria=_CRITERIA,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        if np.count_nonzero(followed := found[:, 0] > 0) < _LEAST_CORNERS:
            return None
        better, inliers = cv2.findHomography(
            corners[followed], moved[followed], cv2.RANSAC, _INLIER_PIXELS, maxIters=200
        )
        sure = better is not None and np.count_nonzero(inliers) >= _LEAST_CORNERS
        return np.asarray(better, float) if sure else None

    def _shapes_of(self, grey: NDArray[Any]) -> NDArray[np.float32]:
        small = downsampled(grey, self._halvings).astype(np.float32)
        return np.asarray(small - cv2.blur(small, (9, 9)), np.float32)


def _grey(image: Image) -> NDArray[Any]:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _detail(grey: NDArray[Any]) -> NDArray[Any]:
    """The ratio to the surroundings, 100 where flat, which the light does not change."""
    return cv2.divide(grey, cv2.add(cv2.blur(grey, (15, 15)), np.array(8)), scale=100)
