"""One good board's picture as a product's golden board."""

from functools import lru_cache

import numpy as np

from boards.errors import DataError
from boards.images import Image, check_array, rescale, size_of
from models.golden.alignment import Pose
from models.golden.frame_check import USUAL_MATCH, FrameCheck, measured
from models.golden.geometry import Affine, homography_of, nearest_affine, projected, zoom
from models.golden.template import Template
from models.golden.template_builder import outline_of_one
from models.image_quality.blank import blank_reason


class Golden:
    """One good board's picture, (H, W, 3), that frames are aligned to and judged against."""

    def __init__(self, image: Image) -> None:
        check_array(image)
        if reason := blank_reason(image):
            raise DataError(f"the golden board cannot be used: {reason}")
        self.image = image
        self.size_wh = size_of(image)
        self.outline = outline_of_one(image)
        self.at = lru_cache(maxsize=1)(self._at)
        """The template at a scale, and its limits on frames."""
        self.at(1.0)

    def locate(self, frame: Image, scale: float = 1.0) -> Affine:
        """Where this board lies in `frame`, both at `scale`. Raises `AlignmentError`."""
        template, check = self.at(scale)
        return nearest_affine(check.locate(template, frame, scale), template.outline)

    def admit(self, frame: Image, scale: float = 1.0) -> Affine:
        """Locate the board in a frame. Raises `UnfitPicture` if that is not fit to judge."""
        template, check = self.at(scale)
        return nearest_affine(check.admit(template, frame, scale)[0], template.outline)

    def laid_over(self, frame: Image, pose: Affine, scale: float = 1.0) -> Image:
        """This board at `scale`, moved, lit and bent to match `frame`."""
        return self.at(scale)[0].laid_over(frame, homography_of(pose))

    def _at(self, scale: float) -> tuple[Template, FrameCheck]:
        template = Template(rescale(self.image, scale), projected(self.outline, zoom(scale)))
        measures = measured(template.image, template.board, scale)
        return template, FrameCheck.of(template, [Pose(np.eye(3), 1, 1)], [measures], USUAL_MATCH)
