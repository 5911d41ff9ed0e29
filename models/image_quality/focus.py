"""How much fine detail a board shows, for following one product's focus from board to board.

`Sharpness` compares bands in a few tiles, so that one limit suits any product. Which tiles those
are changes with the pose, and that scatter would hide a slow drift.
"""

import math

import cv2
import numpy as np

from boards.images import Image
from models.image_quality.sampling import grey

_KERNEL, _KERNEL_GAIN = 5, 16
"""This Laplacian smooths as a Gaussian of sigma 1 px does, so sensor noise counts for little."""
_MOST_PIXELS, _STRIP_ROWS = 600_000, 6


def focus_of(image: Image, mask: Image | None = None) -> float:
    """The mean absolute Laplacian of `image` inside `mask`, as a share of the mean level there.

    Of a large picture, only evenly spaced strips are measured.
    """
    height, width = image.shape[:2]
    if (every := math.ceil(height * width / _MOST_PIXELS)) > 1:
        rows = np.flatnonzero(np.arange(height) // _STRIP_ROWS % every == 0)
        image = image[rows]
        mask = np.ones((len(rows), width), np.uint8) if mask is None else mask[rows]
        place, reach = rows % _STRIP_ROWS, _KERNEL // 2
        mask[(place < reach) | (place >= _STRIP_ROWS - reach)] = 0  # these see the next strip
    levels = grey(image)
    detail = cv2.norm(cv2.Laplacian(levels, cv2.CV_16S, ksize=_KERNEL), cv2.NORM_L1, mask)
    return max(detail, 1) / _KERNEL_GAIN / max(cv2.norm(levels, cv2.NORM_L1, mask), 1)
