"""Recognising a frame that shows nothing, despite noise and vignetting."""

import cv2
import numpy as np

from boards.images import Image, size_of

_BLANK_SHARE = 0.001
_BLANK_SPREAD = 8


def blank_reason(image: Image) -> str | None:
    """Why this frame shows no board, or None if it shows something."""
    step = max(1, min(image.shape[:2]) // 256)
    width, height = size_of(image)
    sampled = cv2.resize(image, (width // step, height // step), interpolation=cv2.INTER_NEAREST)
    # Smoothing removes sensor noise; the difference of two blurs removes vignetting.
    fine = cv2.blur(sampled, (3, 3))
    detail = cv2.cvtColor(cv2.absdiff(fine, cv2.blur(fine, (25, 25))), cv2.COLOR_BGR2GRAY)
    if np.count_nonzero(detail >= _BLANK_SPREAD) > _BLANK_SHARE * detail.size:
        return None
    level = sampled.mean()
    if level < 40:
        return "the image is blank and dark: is the light off or the lens covered?"
    if level > 225:
        return "the image is blank and white: is it overexposed?"
    return "the image is blank: no board is in view"
