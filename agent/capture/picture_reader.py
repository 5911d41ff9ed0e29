"""Reads picture files as the source's settings say: their depth, Bayer pattern and region."""

from agent.capture.config import SourceConfig
from agent.capture.source import crop
from boards.bayer import demosaic
from boards.bit_depth import DeepImage
from boards.images import Image, decode_deep, decode_image, encode_image

_MOST_FORMATS = 1000


class PictureReader:
    """Keeps each product's depth steady from frame to frame, so `read` is for one thread."""

    def __init__(self, source: SourceConfig) -> None:
        self._bit_depth, self._bayer = source.bit_depth, source.bayer
        # A camera's frames are cropped already, and so are uploads of them.
        self._region = None if source.is_camera else source.region
        self._deepest: dict[tuple[object, ...], int] = {}

    def read(
        self, data: bytes, name: str, product: str, product_bits: int | None
    ) -> tuple[Image | None, bool]:
        """The frame to inspect, and whether the file alone would give that same frame.

        The frame is None for an ordinary file, which the inspector can decode faster, at its scale.
        """
        frame, is_as_filed = None, True
        if deep := decode_deep(data, name):
            bits = self._bit_depth or deep.stated_bits or product_bits
            bits = bits or self._deepest_so_far(deep, product)
            frame, is_as_filed = deep.eight_bit(bits), bits == deep.bits
        if not (self._bayer or self._region):
            return frame, is_as_filed
        frame = decode_image(data, name) if frame is None else frame
        return crop(demosaic(frame, self._bayer), self._region), False

    def developed(self, data: bytes, name: str) -> bytes:
        """A golden or good board's file, in the levels and colours that frames will have."""
        if not (self._bayer or (self._bit_depth and decode_deep(data, name))):
            return data
        image = decode_image(data, name, bit_depth=self._bit_depth)
        return encode_image(demosaic(image, self._bayer), ".png")

    def _deepest_so_far(self, deep: DeepImage, product: str) -> int:
        """A dim frame fits fewer bits, and must not be stretched until it looks lit."""
        if len(self._deepest) >= _MOST_FORMATS:
            self._deepest.clear()
        camera = product, deep.values.shape, deep.values.dtype
        self._deepest[camera] = max(deep.bits, self._deepest.get(camera, 0))
        return self._deepest[camera]
