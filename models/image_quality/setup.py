"""The few figures that a person needs while turning a lens's rings."""

import cv2
import numpy as np

from boards.images import Image
from models.image_quality.exposure import exposure_of
from models.image_quality.sampling import overview

_MIDDLE_PIXELS = 1024


def set_up_measures(image: Image) -> dict[str, float]:
    """The readings that help to set up a camera.

    `focus` has no unit: it peaks at the sharpest setting, whatever the brightness.

    It is the Tenengrad measure on the middle of the picture, over the mean level. `level` is the
    90th percentile from 0 to 255, and `clipped` the share that is too bright to show detail.
    """
    top, left = (max(0, (side - _MIDDLE_PIXELS) // 2) for side in image.shape[:2])
    middle = image[top : top + _MIDDLE_PIXELS, left : left + _MIDDLE_PIXELS]
    # A sensor's noise would otherwise pass for detail in a dark picture.
    grey = cv2.GaussianBlur(cv2.cvtColor(middle, cv2.COLOR_BGR2GRAY), (3, 3), 0)
    gradients = np.array(cv2.spatialGradient(grey), np.float32)
    focus = np.sqrt(np.square(gradients).mean()) / max(float(grey.mean()), 1)
    exposure = exposure_of(overview(image), None)
    return {
        "focus": round(100 * float(focus), 1),
        "level": exposure.level,
        "clipped": exposure.clipped,
    }
