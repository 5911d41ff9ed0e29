"""What is measured of a picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from boards.images import Image
from models.image_quality.exposure import Exposure, exposure_of
from models.image_quality.focus import focus_of
from models.image_quality.lines import crosswise_share
from models.image_quality.sampling import detailed_tiles, overview
from models.image_quality.sharpness import Sharpness, sharpness_of
from models.parallel import side_by_side

SMALL_FIELD = 300
"""A picture with fewer pixels a side may be filled by one track, or by plain surface."""


@dataclass(frozen=True)
class Measures:
    """The figures that a picture is judged by. Turning the board does not change them."""

    sharpness: Sharpness
    exposure: Exposure
    crosswise: float
    """See `crosswise_share`. It is 1 for a picture under `SMALL_FIELD`."""
    focus: float
    """See `focus_of`. No limit is set on it."""


def measure(image: Image, mask: Image | None = None) -> Measures:
    """Measure `image`, (H, W, 3), where `mask`, (H, W), is not zero. An empty mask is ignored.

    Pass the frame's own pixels: warping a picture blurs it.
    """
    if mask is not None:
        left, top, width, height = cv2.boundingRect(mask)
        board = np.s_[top : top + height, left : left + width]
        image, mask = (image[board], mask[board]) if width else (image, None)

    def of_overview() -> tuple[Exposure, float, float]:
        small = overview(image)
        exposure = exposure_of(small, None if mask is None else overview(mask))
        crosswise = crosswise_share(small) if max(image.shape[:2]) >= SMALL_FIELD else 1.0
        return exposure, crosswise, focus_of(image, mask)

    sharpness, rest = side_by_side(lambda: sharpness_of(detailed_tiles(image, mask)), of_overview)
    return Measures(sharpness, *rest)
