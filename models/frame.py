"""One board's picture, at whichever scales its inspection asks for."""

import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from boards.images import (
    Image,
    check_array,
    decode_image,
    encoded_size,
    read_bytes,
    rescale,
    scaled_size,
    size_of,
)
from models.image_quality import check_mosaic

_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class Frame:
    """A picture that makes each of its scales once. `size_wh` is its full, upright size."""

    def __init__(self, size_wh: tuple[int, int], load: Callable[[float], Image]) -> None:
        self.size_wh = size_wh
        self._load, self._lock = cache(load), threading.Lock()

    def at(self, scale: float) -> Image:
        """The pixels at a scale. It is safe from any thread, as a panel's boards ask at once."""
        with self._lock:
            return self._load(scale)

    @classmethod
    def of_array(cls, image: Image) -> "Frame":
        """A frame of decoded pixels. Raises `DataError` for an array that is no picture."""
        check_array(image)
        check_mosaic(image)  # Rescaling would hide the mosaic.
        return cls(size_of(image), lambda scale: rescale(image, scale))

    @classmethod
    def of_bytes(cls, data: bytes, name: str, bit_depth: int | None) -> "Frame":
        """A frame of a file's contents. Damage raises `DataError`, here or in `at`."""
        return cls(
            encoded_size(data, name),
            lambda scale: decode_image(data, name, scale, check_mosaic, bit_depth),
        )

    @classmethod
    def of_file(cls, path: Path, bit_depth: int | None = None) -> "Frame":
        """Read a picture file, as `of_bytes` does its content."""
        return cls.of_bytes(read_bytes(path), str(path), bit_depth)

    def part(self, xyxy: tuple[int, int, int, int], turns: int = 0) -> "Frame":
        """A box of this picture, turned by so many quarters anticlockwise.

        It is cut from the whole at each scale, so the parts of one picture share its decoding.
        """
        left, top, right, bottom = xyxy
        size_wh = right - left, bottom - top

        def load(scale: float) -> Image:
            whole, (width, height) = self.at(scale), scaled_size(size_wh, scale)
            x = max(0, min(round(left * scale), whole.shape[1] - width))
            y = max(0, min(round(top * scale), whole.shape[0] - height))
            box = whole[y : y + height, x : x + width]
            return np.asarray(
                cv2.rotate(box, _TURNS[turns % 4]) if turns % 4 else box.copy(), np.uint8
            )

        return Frame(size_wh[::-1] if turns % 2 else size_wh, load)

    def interpolated(self, scale: float) -> Image:
        """The pixels at a scale with no smoothing, as ultralytics' models have learnt them."""
        return np.asarray(cv2.resize(self.at(1.0), scaled_size(self.size_wh, scale)), np.uint8)
