"""Colour from a sensor's raw Bayer mosaic."""

from typing import Literal

import cv2
import numpy as np

from boards.images import Image

Pattern = Literal["RGGB", "GRBG", "GBRG", "BGGR"]
"""The colours of the top left 2x2 pixels, row by row. GenICam's BayerRG8 is RGGB."""


def demosaic(image: Image, pattern: Pattern | None) -> Image:
    """Turn a raw Bayer picture into colour.

    `image` is (H, W, 3), uncropped. One that has colour already comes back as it is.
    """
    sample = image[::7, ::7]
    if pattern is None or (sample != sample[..., :1]).any() or min(image.shape[:2]) < 2:
        return image
    code = getattr(cv2, f"COLOR_Bayer{pattern}2BGR")
    return np.asarray(cv2.cvtColor(cv2.extractChannel(image, 1), code), np.uint8)
