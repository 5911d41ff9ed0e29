"""A golden board at working scale, and the ways between its pixels and a frame's."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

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
    quantile,
    shift,
    warp_back,
)
from models.golden.lighting import match_lighting
from models.golden.nonrigid_alignment import align_nonrigid

CELL_HALVINGS = 3
CELL = 2**CELL_HALVINGS
"""Boards are compared in square cells with this side, in pixels at working scale."""
_SURROUND = 32
"""The pixels around a board that laying the golden board over it takes into account."""


@dataclass(frozen=True, eq=False)
class AlignedBoard:
    """A board in the template's window, as bright as the template is."""

    image: Image
    """Shows the template wherever `seen` is 0."""
    seen: Mask
    is_cut: bool
    """Whether the board goes on beyond the picture, as in a close-up."""


class Template:
    """A golden board at working scale.

    `image` is the golden board's picture, and `outline` the board in it.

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
        self.window_image = self._in_window(image, cv2.BORDER_REPLICATE)
        self.window_board = self._in_window(self.board, cv2.BORDER_CONSTANT)
        self._window_cells = downsampled(self.window_image, CELL_HALVINGS)

    def _in_window(self, picture: Image, border: int) -> Image:
        """A view of the picture, which saves memory, unless the window reaches beyond its edge."""
        (left, top), (width, height) = self.origin_xy, self.window_wh
        part = picture[top : top + height, left : left + width]
        if size_of(part) == self.window_wh:
            return part
        below, right = height - part.shape[0], width - part.shape[1]
        return np.asarray(cv2.copyMakeBorder(part, 0, below, 0, right, border), np.uint8)

    def window_to_frame(self, pose: Homography, scale: float) -> Homography:
        """The homography from the window to the full-size frame, for `pose` at `scale`."""
        return np.diag([1 / scale, 1 / scale, 1]) @ pose @ self.from_window

    def board_in_frame(self, pose: Homography, frame_wh: tuple[int, int]) -> Mask:
        """The frame's pixels that lie inside the outline."""
        return polygon_mask(projected(self.outline, pose), frame_wh)

    def aligned(self, frame: Image, pose: Homography, hidden: Mask | None = None) -> AlignedBoard:
        """The frame's board in the window. `hidden` marks pixels of that which must not count."""
        pose = pose @ self.from_window
        seen = self.window_board & in_view(pose, size_of(frame), self.window_wh)
        if hidden is not None:
            seen &= 1 - hidden
        image = warp_back(frame, pose, self.window_wh)
        cells, on_board = downsampled(image, CELL_HALVINGS), seen[::CELL, ::CELL].copy()
        ratios = (_brightness(self._window_cells) / _brightness(cells))[on_board > 0]
        # The median, so that a large fault does not change the rest of the board.
        gain = quantile(ratios, 0.5) if len(ratios) else 1
        cv2.convertScaleAbs(image, image, gain)
        cv2.copyTo(self.window_image, 1 - seen, image)
        if cv2.countNonZero(unseen := self.window_board - seen):
            excess = cv2.convertScaleAbs(cells, alpha=gain).astype("f") - self._window_cells
            _continue_light(image, unseen, excess, on_board)
        return AlignedBoard(image, seen, self.locator.is_close_up)

    def laid_over(self, frame: Image, pose: Homography) -> Image:
        """The golden board moved, lit and bent to match `frame`, which it shows around it."""
        corners = projected(self.outline, pose)
        left, top = (corners.min(axis=0) - _SURROUND).clip(0).astype(int)
        right, bottom = (corners.max(axis=0) + _SURROUND).astype(int)
        around, pose = frame[top:bottom, left:right], shift(-left, -top) @ pose
        moved = warp_back(self.image, np.linalg.inv(pose), size_of(around))
        board: Any = cv2.warpPerspective(self.board, pose, size_of(around), flags=cv2.INTER_NEAREST)
        lit: Any = cv2.copyTo(around, 1 - board, match_lighting(moved, around, board))
        laid = frame.copy()
        laid[top:bottom, left:right] = align_nonrigid(lit, around)
        return laid


def _brightness(image: Image) -> NDArray[Any]:
    return cv2.transform(image.astype("f"), np.ones((1, 4), "f"))  # the channels' sum, plus 1


def _continue_light(image: Image, unseen: Mask, excess: NDArray[Any], seen: Mask) -> None:
    """Light the `unseen` pixels of `image` as the nearest seen ones are lit, to leave no seam.

    `excess` is how much brighter than the template each cell is, and `seen` marks the cells whose
    top left corner is seen.
    """
    whole = cv2.erode(seen, np.ones((2, 2), np.uint8), anchor=(0, 0)).astype("f")
    summed, weight = (
        cv2.GaussianBlur(one, (0, 0), 2) for one in (excess * cv2.merge([whole] * 3), whole)
    )
    rows, columns = seen.shape
    cells, marks = (one.reshape(rows, CELL, columns, CELL, -1) for one in (image, unseen))
    y, x = np.nonzero(downsampled(unseen * 255, CELL_HALVINGS))
    light = (summed[y, x] / (weight[y, x, None] + 0.02)).round().astype(np.int16)
    lit = cells[y, :, x] + light[:, None, None] * marks[y, :, x]
    cells[y, :, x] = lit.clip(0, 255)
