"""A frame whose board has been found: what the line, the gate and training all start from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from boards.boxes import Boxes
from boards.images import Image, size_of
from models.frame import Frame
from models.golden.frame_check import Conditions, FrameCheck
from models.golden.geometry import Affine, Homography, nearest_affine, zoomed
from models.golden.template import Template
from models.image_quality import check_smudge


@dataclass(frozen=True, eq=False)
class Located:
    """A board in a frame. `pose` leads from the template to the frame, both at `scale`."""

    frame: Frame
    template: Template
    scale: float
    pose: Homography
    conditions: Conditions | None = None

    @classmethod
    def admitted(
        cls, frame: Frame, template: Template, check: FrameCheck, scale: float
    ) -> "Located":
        """Find the board. Raises `DataError` unless the frame shows one, whole and fit to judge."""
        return cls(frame, template, scale, *check.admit(template, frame.at(scale), scale))

    @property
    def full_size_pose(self) -> Homography:
        """The pose between the full-size pictures."""
        return zoomed(self.pose, 1 / self.scale)

    @cached_property
    def to_frame(self) -> Affine:
        """`full_size_pose` without its perspective, as records keep it."""
        return nearest_affine(self.full_size_pose, self.template.outline / self.scale)

    def golden_at(self, scale: float) -> Image:
        """The golden board, laid over the frame at this scale."""
        if scale == self.scale:
            return self._golden
        method = cv2.INTER_AREA if scale < self.scale else cv2.INTER_LINEAR
        size_wh = size_of(self.frame.at(scale))
        return np.asarray(cv2.resize(self._golden, size_wh, interpolation=method), np.uint8)

    def on_board(self, boxes: Boxes) -> Boxes:
        """Those of some boxes, in the full-size frame, that touch the board."""
        board = self.template.board
        on_template = boxes.moved(self.scale).warped(np.linalg.inv(self.pose))
        corners = on_template.clipped(size_of(board)).xyxy.astype(int)
        return boxes[[board[top:bottom, left:right].any() for left, top, right, bottom in corners]]

    def check_smudge(self, ignore: Sequence[tuple[float, float, float, float]]) -> None:
        """Raise `UnfitPicture` if part of the board is blurred, outside the zones to `ignore`."""
        image = self.frame.at(self.scale).copy()
        zones = Boxes.of(ignore, ["zone"] * len(ignore)).warped(self.to_frame).moved(self.scale)
        for left, top, right, bottom in zones.clipped(size_of(image)).xyxy.astype(int):
            image[top:bottom, left:right] = self._golden[top:bottom, left:right]
        check_smudge(image, self._golden)

    @cached_property
    def _golden(self) -> Image:
        return self.template.laid_over(self.frame.at(self.scale), self.pose)
