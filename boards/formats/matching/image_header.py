"""What can be learnt about an image file without decoding it."""

import os
from pathlib import Path

from PIL import ExifTags
from PIL import Image as Pillow

from boards import images
from boards.errors import DataError

_TAIL_BYTES = 64
_END_MARKS = (b"\xff\xd9", b"IEND")


def checked_size(path: Path) -> tuple[int, int]:
    """The upright size. Only a JPEG or PNG that lacks its end mark is decoded, to be sure."""
    try:
        with path.open("rb") as file:
            size_wh = images.size_in_header(file, str(path))
            file.seek(0)
            compressed = file.read(2) in (b"\xff\xd8", b"\x89P")
            length = file.seek(0, os.SEEK_END)
            file.seek(max(0, length - _TAIL_BYTES))
            tail = file.read()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    if length > images.MAX_FILE_BYTES:
        raise DataError(f"{path}: {length:,} bytes is over the limit of {images.MAX_FILE_BYTES:,}")
    if compressed and not any(mark in tail for mark in _END_MARKS):
        images.read_image(path)
    return size_wh


def orientation(path: Path) -> int:
    """The EXIF orientation of an image that `checked_size` has accepted. 1 is upright."""
    with Pillow.open(path) as header:
        if header.format != "TIFF" and "exif" not in header.info:
            return 1
        value = header.getexif().get(ExifTags.Base.Orientation, 1)
    return value if value in range(1, 9) else 1
