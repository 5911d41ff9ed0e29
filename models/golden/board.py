"""A product's golden board."""

from dataclasses import dataclass

import cv2
import numpy as np

from boards.errors import DataError
from boards.images import Image, blank_reason, check_array, rescale, size_of
from models.golden.alignment import Affine, Aligner, AlignmentError
from models.golden.lighting import match_lighting
from models.golden.nonrigid_alignment import align_nonrigid
from models.image_quality import Measures, Norms, check_frame, check_size, measure


@dataclass(frozen=True)
class _Prepared:
    """A golden board at one scale."""

    scale: float
    image: Image
    aligner: Aligner
    norms: Norms

    @classmethod
    def of(cls, image: Image, scale: float) -> "_Prepared":
        scaled = rescale(image, scale)
        whole = np.ones(scaled.shape[:2], np.uint8)
        return cls(scale, scaled, Aligner(scaled), Norms.of([_measured(scaled, whole, scale)]))


class Golden:
    """One good board's picture, (H, W, 3), that frames are aligned to and judged against."""

    def __init__(self, image: Image) -> None:
        check_array(image)
        if reason := blank_reason(image):
            raise DataError(f"the golden board cannot be used: {reason}")
        self.image = image
        self.size_wh = size_of(image)
        self._prepared = _Prepared.of(image, 1.0)

    def locate(self, frame: Image, scale: float = 1.0) -> Affine:
        """Where this board lies in `frame`, both at `scale`. Raises `AlignmentError`."""
        return self._at(scale).aligner.locate(frame)

    def admit(self, frame: Image, scale: float = 1.0) -> Affine:
        """`locate`, for a frame that is fit to judge. Raises `UnfitPicture` for one that is not."""
        golden = self._at(scale)
        check_frame(frame, scale)
        check_size(size_of(frame), size_of(golden.image))
        try:
            pose = golden.aligner.locate(frame)
        except AlignmentError:
            golden.norms.check_unaligned(_measured(frame, None, scale), "the golden board")
            raise
        golden.norms.check(_measured(frame, _covered(golden.image, frame, pose), scale))
        return pose

    def laid_over(self, frame: Image, pose: Affine, scale: float = 1.0) -> Image:
        """`lay_over`, for this board at `scale`."""
        return lay_over(self._at(scale).image, frame, pose)

    def _at(self, scale: float) -> _Prepared:
        prepared = self._prepared
        if prepared.scale != scale:
            self._prepared = prepared = _Prepared.of(self.image, scale)
        return prepared


def lay_over(golden: Image, frame: Image, pose: Affine) -> Image:
    """The golden board moved, lit and bent to match `frame`, which it shows beyond its edges."""
    size_wh = size_of(frame)
    moved = cv2.warpAffine(golden, pose, size_wh, borderMode=cv2.BORDER_REPLICATE)
    lit = match_lighting(np.asarray(moved, np.uint8), frame)
    beyond = 1 - _covered(golden, frame, pose)
    return align_nonrigid(np.asarray(cv2.copyTo(frame, beyond, lit), np.uint8), frame)


def _measured(image: Image, mask: Image | None, scale: float) -> Measures:
    """At no more than the camera's own size: enlarging would magnify a harmless softness."""
    if scale > 1:
        image, mask = rescale(image, 1 / scale), None if mask is None else rescale(mask, 1 / scale)
    return measure(image, mask)


def _covered(golden: Image, frame: Image, pose: Affine) -> Image:
    """A mask of `frame`, (H, W), that is 1 where the golden board lies."""
    right, bottom = (side - 1 for side in size_of(golden))
    outline = np.array([[0, 0, 1], [right, 0, 1], [right, bottom, 1], [0, bottom, 1]]) @ pose.T
    mask = np.zeros(frame.shape[:2], np.uint8)
    cv2.fillConvexPoly(mask, outline.round().astype(np.int32), 1)
    return mask
