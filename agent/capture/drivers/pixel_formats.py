"""GenICam's pixel formats that take whole bytes, as 8-bit BGR."""

import re

import cv2
import numpy as np

from boards.bit_depth import DeepImage
from boards.errors import DataError
from boards.images import Image

_FORMAT = re.compile(r"(Mono|RGB|BGR|Bayer(RG|GR|GB|BG))(8|10|12|14|16)((?<=[BR]8)Packed)?")
_PATTERNS = {"RG": "RGGB", "GR": "GRBG", "GB": "GBRG", "BG": "BGGR"}


def is_supported(pixel_format: str) -> bool:
    """Whether `to_bgr` reads it. `RGB8Packed` is the older name of `RGB8`."""
    return bool(_FORMAT.fullmatch(pixel_format))


def to_bgr(data: bytes, size_wh: tuple[int, int], pixel_format: str) -> Image:
    """A frame's bytes as (H, W, 3), with white at the top of the format's bits."""
    found = _FORMAT.fullmatch(pixel_format)
    assert found
    kind, bayer, bits = found[1], found[2], int(found[3])
    shape = (*size_wh[::-1], 3) if kind in ("RGB", "BGR") else size_wh[::-1]
    try:
        values = np.frombuffer(data, np.uint8 if bits == 8 else "<u2", int(np.prod(shape)))
    except ValueError:
        raise DataError(f"Its frames are too short for {pixel_format}") from None
    image = values.reshape(shape)
    if bayer or kind == "RGB":
        code = f"COLOR_Bayer{_PATTERNS[bayer]}2BGR" if bayer else "COLOR_RGB2BGR"
        image = np.asarray(cv2.cvtColor(image, getattr(cv2, code)), image.dtype)
    return DeepImage(image).eight_bit(bits)
