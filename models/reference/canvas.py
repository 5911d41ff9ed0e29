"""The reference's own picture of the product, into which every frame is brought for comparing."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from boards.images import Image, size_of
from models.golden.alignment import AlignmentError
from models.golden.lighting import match_lighting
from models.golden.nonrigid_alignment import align_nonrigid
from models.reference.envelope import CELL
from models.reference.outline import Outline
from models.reference.registration import (
    SEARCH_SIDE,
    Homography,
    Locator,
    Mask,
    Pose,
    downsampled,
    halvings_to,
    in_view,
    log_detail,
    polygon_mask,
    projected,
    warp_to_reference,
    zoom,
    zoomed,
)

_SECOND_BOARD_ROOM = 0.5
"""The search for one is spared unless this share of a board's area and detail is left over."""


@dataclass(frozen=True, eq=False)
class View:
    """A board in the canvas's window, lit as the template is."""

    image: Image
    """Shows the template wherever `seen` is 0."""
    seen: Mask


class Canvas:
    """`template` is the median good board and `outline` the board in it, at working scale.

    Boards are compared in a window around the outline, whose corner is at `origin_xy`.
    """

    def __init__(self, template: Image, outline: Outline, covered: Mask) -> None:
        """`covered` marks what enough of the good boards' pictures show."""
        self.template, self.outline, self.covered = template, outline, covered
        self.board = polygon_mask(outline, size_of(template)) & covered
        left, top, width, height = cv2.boundingRect(self.board)
        # A board that is small in the frame needs a larger thumbnail to be placed exactly.
        self._halvings = max(
            halvings_to((max(width, 1), height), SEARCH_SIDE),
            halvings_to(size_of(template), 2 * SEARCH_SIDE),
        )
        self._small_board = (downsampled(self.board * 255, self._halvings) > 127).astype(np.uint8)
        self._locator = Locator(downsampled(template, self._halvings), self._small_board)
        self.origin_xy = left, top
        self.window_wh = width + -width % CELL, height + -height % CELL
        self._from_window = np.array([[1, 0, left], [0, 1, top], [0, 0, 1.0]])
        self.window_template = warp_to_reference(template, self._from_window, self.window_wh)
        self.window_board = warp_to_reference(
            np.pad(self.board, (0, 1)), self._from_window, self.window_wh
        )

    def locate(self, frame: Image, sure: float) -> Pose:
        """The board's best pose in `frame`. A match of `sure` spares the search at every angle."""
        pose = self._locator.locate(downsampled(frame, self._halvings), sure)
        return Pose(zoomed(pose.homography, 2**self._halvings), pose.match)

    def share_in_view(self, pose: Homography, frame_wh: tuple[int, int]) -> float:
        """How much of the board's area lies inside the frame, from 0 to 1."""
        factor = 0.5**self._halvings
        small_wh = round(frame_wh[0] * factor), round(frame_wh[1] * factor)
        shown = in_view(zoomed(pose, factor), small_wh, size_of(self._small_board))
        return float(shown[self._small_board > 0].mean())

    def board_in_frame(self, pose: Homography, frame_wh: tuple[int, int]) -> Mask:
        """The frame's pixels that lie inside the outline."""
        return polygon_mask(projected(self.outline, pose), frame_wh)

    def check_alone(self, frame: Image, pose: Homography, least_match: float) -> None:
        """Refuse a frame with a second board of the product, which would leave uninspected."""
        width, height = (max(side >> self._halvings, 1) for side in size_of(frame))
        outline = projected(self.outline, zoom(0.5**self._halvings) @ pose)
        first = polygon_mask(outline, (width, height)) > 0
        if (~first).sum() < _SECOND_BOARD_ROOM * first.sum():
            return
        small = downsampled(frame, self._halvings).copy()
        detail = np.abs(log_detail(small))
        if detail[~first].sum() < _SECOND_BOARD_ROOM * detail[first].sum():
            return
        small[first] = np.median(small[~first], axis=0)
        if self._locator.locate(small, least_match).match >= least_match:
            raise AlignmentError("the frame shows a second board")

    def view(self, frame: Image, pose: Homography, hidden: Mask | None = None) -> View:
        """`hidden` marks pixels of the window that must not count."""
        pose = pose @ self._from_window
        seen = self.window_board & in_view(pose, size_of(frame), self.window_wh)
        if hidden is not None:
            seen &= 1 - hidden
        template = self.window_template
        moved = warp_to_reference(frame, pose, self.window_wh)
        return View(_within(match_lighting(moved, template, seen), seen, template), seen)

    def laid_over(self, frame: Image, pose: Homography) -> Image:
        """The template as a golden board for the detector: moved, lit and bent to match `frame`."""
        size_wh = size_of(frame)
        moved = warp_to_reference(self.template, np.linalg.inv(pose), size_wh)
        board: Any = cv2.warpPerspective(self.board, pose, size_wh, flags=cv2.INTER_NEAREST)
        return align_nonrigid(_within(match_lighting(moved, frame, board), board, frame), frame)


def _within(image: Image, mask: Mask, elsewhere: Image) -> Image:
    return np.asarray(cv2.copyTo(image, mask, elsewhere.copy()), np.uint8)
