"""A second photograph of the same board, as a real line would take it."""

import cv2
import numpy as np

from boards.boxes import Boxes
from boards.images import Image, decode_image, encode_image, size_of


def disturb(image: Image, boxes: Boxes, seed: int) -> tuple[Image, Boxes]:
    """Move, relight, blur and re-encode a photograph, and move its boxes with it.

    Shift up to 20 px, rotation up to 2 degrees, scale within 1%, gain within 15% with a lighting
    gradient of up to 10% each way, slight blur, sensor noise and a fresh JPEG encoding.
    """
    rng = np.random.default_rng([seed, 4])
    width, height = size_of(image)
    affine = cv2.getRotationMatrix2D(
        (width / 2, height / 2), rng.uniform(-2, 2), rng.uniform(0.99, 1.01)
    )
    affine[:, 2] = affine[:, 2] + rng.uniform(-20, 20, 2)
    moved = cv2.warpAffine(image, affine, (width, height), borderMode=cv2.BORDER_REPLICATE)
    across, down = (np.linspace(-1, 1, n) * rng.uniform(-0.1, 0.1) for n in (width, height))
    light = (rng.uniform(0.85, 1.15) * (1 + across + down[:, None])).astype(np.float32)
    picture = cv2.GaussianBlur(moved * light[..., None], (0, 0), rng.uniform(0.3, 0.8))
    picture = picture + rng.standard_normal(picture.shape, np.float32) * rng.uniform(1, 3)
    encoded = encode_image(np.clip(picture, 0, 255).astype(np.uint8), ".jpg", 90)
    return decode_image(encoded, "disturbed"), boxes.warped(affine).clipped((width, height))
