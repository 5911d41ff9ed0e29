"""A golden board at working scale, and the ways between its pixels and a frame's."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from boards.images import Image, size_of
from models.golden.alignment import Locator
from models.golden.geometry import (
    Homography,
    Mask,
    Outline,
    downsampled,
    in_view,
    polygon_mask,
    projected,
    shift,
    warp_back,
)
from models.golden.lighting import match_lighting
from models.golden.nonrigid_alignment import align_nonrigid

CELL = 8
"""Boards are compared in square cells with this side, in pixels at working scale."""


@dataclass(frozen=True, eq=False)
class View:
    """A board in the template's window, as bright as the template is."""

    image: Image
    """Shows the template wherever `seen` is 0."""
    seen: Mask
    is_cut: bool
    """Whether the board goes on beyond the picture, as in a close-up."""


class Template:
    """`image` is the golden board's picture, and `outline` the board in it.

    Boards are compared in a window around the outline, whose corner is at `origin_xy`.
    """

    def __init__(self, image: Image, outline: Outline, covered: Mask | None = None) -> None:
        """`covered` marks what enough of the good boards' pictures show."""
        self.image, self.outline = image, outline
        self.covered = np.ones(image.shape[:2], np.uint8) if covered is None else covered
        self.board = polygon_mask(outline, size_of(image)) & self.covered
        self.locator = Locator(image, self.board)
        left, top, width, height = cv2.boundingRect(self.board)
        self.origin_xy = left, top
        self.window_wh = width + -width % CELL, height + -height % CELL
        self.from_window = shift(left, top)
        self.window_image = warp_back(image, self.from_window, self.window_wh)
        self.window_board = warp_back(np.pad(self.board, (0, 1)), self.from_window, self.window_wh)

    def window_to_frame(self, pose: Homography, scale: float) -> Homography:
        """From the window to the full-size frame, for a board at `pose` at working `scale`."""
        return np.diag([1 / scale, 1 / scale, 1]) @ pose @ self.from_window

    def board_in_frame(self, pose: Homography, frame_wh: tuple[int, int]) -> Mask:
        """The frame's pixels that lie inside the outline."""
        return polygon_mask(projected(self.outline, pose), frame_wh)

    def view(self, frame: Image, pose: Homography, hidden: Mask | None = None) -> View:
        """The frame's board in the window. `hidden` marks pixels of that which must not count."""
        pose = pose @ self.from_window
        seen = self.window_board & in_view(pose, size_of(frame), self.window_wh)
        if hidden is not None:
            seen &= 1 - hidden
        moved = warp_back(frame, pose, self.window_wh)
        ours, theirs = (
            downsampled(image, 3)[seen[::CELL, ::CELL] > 0].sum(axis=1) + 1.0
            for image in (self.window_image, moved)
        )
        # The median, so that a large fault does not change the rest of the board.
        exposed: Any = cv2.convertScaleAbs(
            moved, alpha=np.median(ours / theirs) if len(ours) else 1
        )
        image = _within(exposed, seen, self.window_image)
        if (unseen := self.window_board - seen).any():
            image = _within(_continued(image, seen, self.window_image), unseen, image)
        return View(image, seen, self.locator.is_close_up)

    def laid_over(self, frame: Image, pose: Homography) -> Image:
        """The golden board moved, lit and bent to match `frame`, which it shows around it."""
        size_wh = size_of(frame)
        moved = warp_back(self.image, np.linalg.inv(pose), size_wh)
        board: Any = cv2.warpPerspective(self.board, pose, size_wh, flags=cv2.INTER_NEAREST)
        return align_nonrigid(_within(match_lighting(moved, frame, board), board, frame), frame)


def _continued(image: Image, seen: Mask, golden: Image) -> Image:
    """The golden board in the light of the nearest `seen` parts of `image`, to leave no seam."""
    small = [downsampled(one, 3).astype("f") for one in (image, golden, seen * 255)]
    excess, weight = (cv2.GaussianBlur(one, (0, 0), 2) for one in (small[0] - small[1], small[2]))
    field = (128 + excess / (weight[..., None] / 255 + 0.02)).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.addWeighted(golden, 1, cv2.resize(field, size_of(golden)), 1, -128), "B")


def _within(image: Image, mask: Mask, elsewhere: Image) -> Image:
    """`image` where `mask` is set, and `elsewhere` in all other places."""
    return np.asarray(cv2.copyTo(image, mask, elsewhere.copy()), np.uint8)
