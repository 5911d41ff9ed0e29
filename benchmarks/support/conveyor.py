"""The conveyor's frames, and where the board lies in each."""

import numpy as np

from benchmarks.support.commands import public_data
from boards.images import Image, read_image, size_of
from models.golden.alignment import Locator
from models.golden.geometry import Mask, polygon_mask, projected

_CORNERS = np.array([(276, 137), (513, 135), (513, 232), (276, 234)])
"""Of the board in the first frame."""


class Conveyor:
    """`frames` are the files of the good boards, in the order in which they came."""

    def __init__(self) -> None:
        self.frames = sorted((public_data() / "conveyor/line").iterdir())
        first = read_image(self.frames[0])
        self._locator = Locator(first, polygon_mask(_CORNERS, size_of(first)))

    def board_in(self, frame: Image) -> Mask:
        """The board's pixels, on which a fault can be painted."""
        corners = projected(_CORNERS, self._locator.poses(frame, 0)[0].homography)
        return polygon_mask(corners, size_of(frame))
