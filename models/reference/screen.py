"""The cascade's first test: is this board the median good board, pixel for pixel?

It clears only a board that differs nowhere by more than about 7 grey levels, beyond what focus and
smooth light explain. Nothing that good boards were seen to do widens that, so products whose good
boards differ, as assembled ones do, always get the whole comparison.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of
from models.detector.detector import halved
from models.reference.canvas import Canvas
from models.reference.registration import Homography, Mask, in_view, warp_to_reference, zoomed
from models.reference.tracking import CornerTracker

LEAST_SIDE = 64
_SPOT_LEVELS = 7
_EDGE_SHARE = 0.25
"""Of an edge's contrast, which focus and a fraction of a pixel's shift may change."""
_PATCH, _PATCH_LEVELS, _PATCH_EDGE_SHARE = 8, 4.5, 0.05
"""A stain is too faint for the test of spots, and shows in the mean over a patch."""
_LINE_WINDOW, _LINE_LEVELS, _LINE_EDGE_SHARE = (12, 12), 0.6, 0.4
"""So does a faint scratch in the mean of what lies beyond the noise, where it has some length."""
_GAINS, _MOST_TINT = (0.5, 1.95), 1.15
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Screen:
    """Works at half of the reference's scale, and prepares all that needs no frame."""

    def __init__(self, canvas: Canvas) -> None:
        template, board = halved(canvas.template), _whole_pixels(canvas.board)
        self._tracker = CornerTracker(template, board)
        left, top = (side // 2 for side in canvas.origin_xy)
        width, height = (side // 2 for side in canvas.window_wh)
        self._size_wh = width + -width % _PATCH, height + -height % _PATCH
        self._from_window = np.array([[1, 0, left], [0, 1, top], [0, 0, 1.0]])
        template = warp_to_reference(template, self._from_window, self._size_wh)
        self._board = warp_to_reference(np.pad(board, (0, 1)), self._from_window, self._size_wh)
        # A frame is blurred a little by being resampled, and the template must match that.
        self._template = cv2.GaussianBlur(template, (3, 3), 0.45)
        edges = cv2.morphologyEx(template, cv2.MORPH_GRADIENT, _NEIGHBOURS).max(axis=2)
        self._line_allowance = cv2.convertScaleAbs(edges, alpha=_LINE_EDGE_SHARE, beta=1)
        edges = cv2.merge([edges] * 3)
        self._edge_allowance = cv2.convertScaleAbs(edges, alpha=_EDGE_SHARE)
        self._patch_limits = _PATCH_LEVELS + _PATCH_EDGE_SHARE * _patches(edges)
        self._patch_colours = _patches(self._template)
        y, x = (axis.ravel() for axis in np.indices(self._patch_colours.shape[:2]))
        x, y = (2 * axis / max(axis.max(), 1) - 1 for axis in (x, y))
        self._terms = np.column_stack([np.ones_like(x), x, y, x * y, x * x, y * y]).astype("f")

    def clear(self, frame: Image, hidden: Mask | None = None) -> Homography | None:
        """The board's pose if it is cleared. `hidden` marks what to leave out of the window."""
        half = halved(frame)
        for pose in self._tracker.poses(half):
            to_frame = pose @ self._from_window
            seen: Any = self._board & in_view(to_frame, size_of(half), self._size_wh)
            seen = cv2.erode(seen, _NEIGHBOURS)
            if hidden is not None:
                zones = _whole_pixels(hidden)
                seen[: zones.shape[0], : zones.shape[1]] &= 1 - zones
            if self._is_alike(warp_to_reference(half, to_frame, self._size_wh), seen):
                return zoomed(pose, 2)
        return None

    def _is_alike(self, board: NDArray[Any], seen: NDArray[Any]) -> bool:
        if (gains := self._gains(board, seen)) is None:
            return False
        field = cv2.resize(cv2.convertScaleAbs(gains, alpha=128), self._size_wh)
        expected = cv2.multiply(self._template, field, scale=1 / 128)
        board = cv2.copyTo(expected, 1 - seen, board)
        spots = cv2.blur(cv2.subtract(cv2.absdiff(board, expected), self._edge_allowance), (2, 2))
        if spots.max() > _SPOT_LEVELS:
            return False
        stains = np.abs(_patches(board) - _patches(expected))
        lighter = cv2.absdiff(*(cv2.cvtColor(one, cv2.COLOR_BGR2GRAY) for one in (board, expected)))
        lines = cv2.boxFilter(cv2.subtract(lighter, self._line_allowance), cv2.CV_32F, _LINE_WINDOW)
        return bool(lines.max() <= _LINE_LEVELS and (stains <= self._patch_limits).all())

    def _gains(self, board: Image, seen: NDArray[Any]) -> NDArray[Any] | None:
        """For each patch and colour, by a quadratic in position. None if it is not just light."""
        ours, theirs = self._patch_colours.reshape(-1, 3), _patches(board).reshape(-1, 3)
        whole = (_patches(seen * 255) == 255).ravel()
        if np.count_nonzero(whole) < 10 * self._terms.shape[1]:
            return None
        gains = np.empty_like(ours)
        for channel in range(3):
            design = self._terms * (ours[:, channel] * whole)[:, None]
            excess = theirs[:, channel] - ours[:, channel]
            # The ridge holds a nearly black channel at a gain of one.
            fit = np.linalg.solve(design.T @ design + 300 * np.eye(6), design.T @ excess)
            gains[:, channel] = 1 + self._terms @ fit
        usual, on_board = gains[whole].mean(axis=0), gains[whole]
        plausible = _GAINS[0] < on_board.min() and on_board.max() < _GAINS[1]
        if not (plausible and usual.max() < _MOST_TINT * usual.min()):
            return None
        return gains.reshape(self._patch_colours.shape)


def _whole_pixels(mask: Mask) -> Mask:
    """At half size, the pixels that lie wholly inside."""
    return (halved(mask * 255) == 255).astype(np.uint8)


def _patches(image: NDArray[Any]) -> NDArray[np.float32]:
    """The mean of each patch."""
    size_wh = [side // _PATCH for side in size_of(image)]
    return cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA).astype(np.float32)
