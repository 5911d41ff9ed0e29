"""A product's golden board."""

import cv2
import numpy as np

from boards.errors import DataError
from boards.images import Image, blank_reason, rescale, size_of
from models.fitness import check_frame
from models.golden.alignment import Affine, Aligner
from models.golden.bending import bent
from models.golden.lighting import relit


class Golden:
    def __init__(self, image: Image) -> None:
        if reason := blank_reason(image):
            raise DataError(f"the golden board cannot be used: {reason}")
        self.image = image
        self._prepared = (1.0, image, Aligner(image))

    def locate(self, frame: Image, scale: float = 1.0) -> Affine:
        """Where this board lies in `frame`, both at `scale`. Raises `AlignmentError`."""
        return self._at(scale)[1].locate(frame)

    def admit(self, frame: Image, scale: float = 1.0) -> Affine:
        """`locate`, for a frame that is fit to judge. Raises `UnfitPicture` for one that is not."""
        check_frame(frame, scale)
        return self.locate(frame, scale)

    def laid_over(self, frame: Image, pose: Affine, scale: float = 1.0) -> Image:
        return lay_over(self._at(scale)[0], frame, pose)

    def _at(self, scale: float) -> tuple[Image, Aligner]:
        prepared = self._prepared
        if prepared[0] != scale:
            image = rescale(self.image, scale)
            self._prepared = prepared = (scale, image, Aligner(image))
        return prepared[1:]


def lay_over(golden: Image, frame: Image, pose: Affine) -> Image:
    """The golden board moved, lit and bent to match `frame`, which it shows beyond its edges."""
    size_wh = size_of(frame)
    moved = cv2.warpAffine(golden, pose, size_wh, borderMode=cv2.BORDER_REPLICATE)
    lit = relit(np.asarray(moved, np.uint8), frame)
    right, bottom = (side - 1 for side in size_of(golden))
    outline = np.array([[0, 0, 1], [right, 0, 1], [right, bottom, 1], [0, bottom, 1]]) @ pose.T
    beyond = np.ones(frame.shape[:2], np.uint8)
    cv2.fillConvexPoly(beyond, outline.round().astype(np.int32), 0)
    return bent(np.asarray(cv2.copyTo(frame, beyond, lit), np.uint8), frame)
