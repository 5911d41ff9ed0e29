"""What is measured of a picture."""

from dataclasses import dataclass

import cv2

from boards.images import Image


@dataclass(frozen=True)
class Measures:
    """A picture's exposure."""

    brightness: float


def measure(image: Image, mask: Image | None = None) -> Measures:
    """Measure `image`, (H, W, 3), where `mask`, (H, W), is not zero."""
    return Measures(max(cv2.mean(image, mask)))
