"""Pictures of more than 8 bits a sample, and how many of those bits their camera uses.

Cameras put 10, 12 or 14 bits into 16-bit files, and few files say so.
"""

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags
from PIL import Image as Pillow

_USUAL_BITS = (8, 10, 12, 14)
_FLOAT_WHITE, _FLOAT_OVERSHOOT = 1, 2.0
"""Floating-point files run from 0 to 1, which counts as one bit, and filters overshoot that."""
_HIGHLIGHT = 0.999
"""The brightest 0.1% are left out, so that hot pixels do not set the depth."""
_SAMPLED_SIDE = 512


@dataclass(frozen=True, eq=False)
class DeepImage:
    """Samples as the file has them: (H, W), or (H, W, 3) in BGR."""

    values: NDArray[Any]
    declared_bits: int | None = None
    """From `declared_bits`."""

    @cached_property
    def _sample(self) -> NDArray[Any]:
        step = max(self.values.shape) // _SAMPLED_SIDE | 1  # odd, to see all of a Bayer pattern
        return np.nan_to_num(self.values[::step, ::step])

    @cached_property
    def _highlight(self) -> float:
        return float(np.quantile(self._sample, _HIGHLIGHT, method="lower"))

    @property
    def stated_bits(self) -> int | None:
        """The depth, if the file settles it."""
        bits = self.declared_bits
        if bits is None or self.values.dtype.kind == "f":
            return None
        # The standards put the significant bits at the top, and many cameras at the bottom.
        at_the_top = self._highlight >= 2**bits or not (self._sample % 2 ** (16 - bits)).any()
        return 16 if at_the_top else bits

    @property
    def bits(self) -> int:
        """The stated depth, or else the least that holds the picture's highlights."""
        if stated := self.stated_bits:
            return stated
        if self._highlight <= (_FLOAT_OVERSHOOT if self.values.dtype.kind == "f" else 1):
            return _FLOAT_WHITE
        return next((bits for bits in _USUAL_BITS if self._highlight < 2**bits), 16)

    def eight_bit(self, bits: int | None = None) -> NDArray[np.uint8]:
        """Convert to 8-bit BGR, with white at the top of `bits`, by default the picture's own."""
        levels = cv2.convertScaleAbs(self.values, alpha=255 / (2 ** (bits or self.bits) - 1))
        colour = levels if levels.ndim == 3 else cv2.cvtColor(levels, cv2.COLOR_GRAY2BGR)
        return np.asarray(colour, np.uint8)


def declared_bits(header: Pillow.Image, data: bytes) -> int | None:
    """The bit depth in a PNG's sBIT chunk, or in a TIFF's MaxSampleValue or BitsPerSample."""
    if header.format == "PNG":
        found = data.find(b"sBIT", 0, data.find(b"IDAT"))
        declared = [struct.unpack_from("B", data, found + 4)[0]] if found > 0 else []
    else:
        tags = header.getexif()
        largest = int(np.max(tags.get(ExifTags.Base.MaxSampleValue, 0)))
        declared = [int(np.max(tags.get(ExifTags.Base.BitsPerSample, 0)))]
        # Some programs write the picture's brightest value here, which says nothing of the camera.
        declared += [largest.bit_length()] if (largest + 1).bit_count() == 1 else []
    return min((bits for bits in declared if 8 <= bits < 16), default=None)
