"""The one image reader. Whatever it returns is whole, upright, 8-bit and BGR."""

import io
import math
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, ImageFile, ImageOps
from PIL import Image as Pillow

from boards.bit_depth import DeepImage, declared_bits
from boards.errors import DataError
from boards.picture_formats import CAMERA_RAW, SUFFIXES, why_not_opened

Image = NDArray[np.uint8]

MAX_PIXELS = 120_000_000
MAX_FILE_BYTES = 1_000_000_000

_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)
# For each EXIF orientation: whether to transpose, then how to flip, in OpenCV's code.
_TURNS = {2: (0, 1), 3: (0, -1), 4: (0, 0), 5: (1, None), 6: (1, 1), 7: (1, -1), 8: (1, 0)}
_HARMLESS = re.compile(r"\b\d{1,2} extraneous bytes|JFIF revision|Invalid SOS parameters")
"""Faults that some cameras write into every sound picture."""
_LARGE_PIXELS = 16_000_000
_BAND_ROWS = 128

# MAX_PIXELS is the limit, and its message says more than this warning does.
warnings.filterwarnings("ignore", category=Pillow.DecompressionBombWarning)
warnings.filterwarnings("ignore", "Corrupt EXIF data", module="PIL")


def read_bytes(path: Path | str) -> bytes:
    """A picture file's content. Raises `DataError` if it is unreadable or too large."""
    path = Path(path)
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise DataError(f"{path}: {size:,} bytes is over the limit of {MAX_FILE_BYTES:,}")
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def read_image(path: Path | str, scale: float = 1.0, bit_depth: int | None = None) -> Image:
    """Read a picture file. `scale` and `bit_depth` are as for `decode_image`."""
    return decode_image(read_bytes(path), str(path), scale, bit_depth=bit_depth)


def image_size(path: Path) -> tuple[int, int]:
    """Upright width and height, from the header alone."""
    try:
        with path.open("rb") as file:
            return size_in_header(file, str(path))
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def size_in_header(file: BinaryIO, name: str) -> tuple[int, int]:
    """`image_size` for a file that is already open."""
    return _upright_size(_open(file, name))


def picture_suffix(file: BinaryIO) -> str | None:
    """The usual suffix for a picture's format, or None if the file is no picture that is read."""
    try:
        kind = _open(file, "").format
    except DataError:
        return None
    return SUFFIXES.get(kind or "", SUFFIXES["JPEG"])[0]  # Pillow calls some JPEGs MPO.


def encoded_size(data: bytes, name: str) -> tuple[int, int]:
    """`image_size` for a file that is already in memory."""
    return size_in_header(io.BytesIO(data), name)


def decode_image(
    data: bytes,
    name: str,
    scale: float = 1.0,
    check_pixels: Callable[[Image], None] | None = None,
    bit_depth: int | None = None,
) -> Image:
    """Decode with each side multiplied by `scale`. `name` is for error messages.

    `check_pixels` is shown the picture before it is resampled, and may raise. Only a JPEG in
    colour has been reduced by then. `bit_depth` is how many bits of a 16-bit file the camera uses;
    without it, see `DeepImage.bits`.
    """
    header = _open(io.BytesIO(data), name)
    size_wh = scaled_size(_upright_size(header), scale)
    if size_wh[0] * size_wh[1] > MAX_PIXELS:
        raise DataError(f"{name}: at scale {scale:g} it is over {MAX_PIXELS:,} pixels")
    if header.format in ("JPEG", "MPO") and header.mode in ("RGB", "L"):
        image = _decode_jpeg(data, name, header.size, scale)
        if check_pixels:
            reduced_grey = size_of(image) != header.size and _is_grey(image)
            check_pixels(_decode_jpeg(data, name, header.size, 1) if reduced_grey else image)
        return _resized(_upright(image, _orientation(header)), size_wh)
    with _decoding(header, name):
        if _is_deep(header):
            image = _decode_deep(header, data).eight_bit(bit_depth)
        else:
            image = _decode_eight_bit(header, data)
    if check_pixels:
        check_pixels(image)
    return _resized(image, size_wh)


def decode_deep(data: bytes, name: str) -> DeepImage | None:
    """The upright samples of a file that has more than 8 bits of each. None for any other."""
    header = _open(io.BytesIO(data), name)
    with _decoding(header, name):
        return _decode_deep(header, data) if _is_deep(header) else None


def bit_depth_of(paths: Iterable[Path]) -> int | None:
    """The depth that suits all of these pictures from one camera. None if they have 8 bits."""
    depths = []
    for path in paths:
        with suppress(DataError):  # whoever reads the picture itself reports that
            if deep := decode_deep(read_bytes(path), str(path)):
                depths.append(deep.bits)
    return max(depths, default=None)


def encode_image(
    image: Image, suffix: str = ".jpg", quality: int = 90, full_chroma: bool = False
) -> bytes:
    """A picture as the content of a file with this suffix.

    The rest is for JPEG, which keeps colour at half the resolution unless `full_chroma` is set.
    """
    options = [cv2.IMWRITE_JPEG_QUALITY, quality]
    if full_chroma:
        options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    done, encoded = cv2.imencode(suffix, image, options if suffix in (".jpg", ".jpeg") else [])
    if not done:
        raise DataError(f"{image.shape[1]}x{image.shape[0]} pixels do not fit a {suffix} file")
    return encoded.tobytes()


def check_array(image: object) -> None:
    """Raise `DataError` unless a caller's array is what the reader would have returned."""
    if not isinstance(image, np.ndarray):
        found = type(image).__name__
    elif image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        found = f"{image.dtype} of shape {image.shape}"
    else:
        return
    raise DataError(f"a picture is a uint8 array of shape (height, width, 3), not {found}")


def size_of(image: NDArray[np.generic]) -> tuple[int, int]:
    """Width and height."""
    return image.shape[1], image.shape[0]


def scaled_size(size_wh: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, round(size_wh[0] * scale)), max(1, round(size_wh[1] * scale))


def rescale(image: Image, scale: float) -> Image:
    """The picture with each side multiplied by `scale`."""
    return _resized(image, scaled_size(size_of(image), scale))


def _open(file: BinaryIO, name: str) -> ImageFile.ImageFile:
    if not (start := file.read(512)):
        raise DataError(f"{name}: the file is empty")
    file.seek(0)
    suffix = Path(name).suffix.lower()
    if suffix in CAMERA_RAW:  # Most are TIFF files, of which Pillow would read the thumbnail.
        raise DataError(f"{name}: {why_not_opened(suffix, b'')}")
    try:
        header = Pillow.open(file, formats=list(SUFFIXES))
    except Pillow.DecompressionBombError as error:
        raise DataError(f"{name}: the image is over the limit of {MAX_PIXELS:,} pixels") from error
    except Pillow.UnidentifiedImageError as error:
        raise DataError(f"{name}: {why_not_opened(suffix, start)}") from error
    except _DAMAGE as error:
        raise DataError(f"{name}: the image is truncated or damaged ({error})") from error
    if header.width * header.height > MAX_PIXELS:
        raise DataError(
            f"{name}: {header.width}x{header.height} is over the limit of {MAX_PIXELS:,} pixels"
        )
    return header


def _orientation(header: Pillow.Image) -> int:
    # Pillow turns a TIFF's size by itself, and decodes a whole PNG to look for late EXIF data.
    if header.format == "TIFF" or "exif" not in header.info:
        return 1
    return header.getexif().get(ExifTags.Base.Orientation, 1)


def _upright_size(header: Pillow.Image) -> tuple[int, int]:
    return (header.height, header.width) if _orientation(header) in (5, 6, 7, 8) else header.size


def _decode_jpeg(data: bytes, name: str, size_wh: tuple[int, int], scale: float) -> Image:
    """Strictly: OpenCV and Pillow both paint the lost part of a damaged JPEG grey, and go on."""
    # libjpeg can drop frequencies while decoding, which is faster than shrinking afterwards.
    reduction = next((n for n in (8, 4, 2) if n * scale <= 1.001), 1)
    width, height = (math.ceil(side / reduction) for side in size_wh)
    try:
        return simplejpeg.decode_jpeg(data, "BGR", min_width=width, min_height=height)
    except ValueError as error:
        if _HARMLESS.search(str(error)) and b"\xff\xd9" in data[-4096:]:
            flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
            image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
            # Strict decoding stops at the first fault, so a harmless one may hide a grey end.
            if image is not None and not (image[-1, -1] == 128).all():
                return np.asarray(image, np.uint8)
        raise DataError(f"{name}: the JPEG is truncated or damaged ({error})") from error


def _is_grey(image: Image) -> bool:
    return bool(np.ptp(image[::32, ::32], axis=2).max() <= 2)


def _upright(image: NDArray[Any], orientation: int) -> NDArray[Any]:
    transposed, flip = _TURNS.get(orientation, (0, None))
    turned = cv2.transpose(image) if transposed else image
    return turned if flip is None else cv2.flip(turned, flip)


@contextmanager
def _decoding(header: ImageFile.ImageFile, name: str) -> Iterator[None]:
    try:
        if _has_more_pages(header):
            raise DataError(f"{name}: has several pages or frames; save each board as a file")
        yield
    except _DAMAGE as error:
        raise DataError(f"{name}: the image is truncated or damaged ({error})") from error


def _is_deep(header: ImageFile.ImageFile) -> bool:
    if header.format == "PPM" and header.tile[0].codec_name != "raw":
        return header.mode != "1" and _ppm_white(header) > 255
    may_be_deep = header.format in ("PNG", "TIFF") and header.mode.startswith("RGB")
    deep_colour = may_be_deep and ";16" in str(header.tile[0].args)
    return deep_colour or header.mode.startswith(("I", "F"))


def _ppm_white(header: ImageFile.ImageFile) -> int:
    """The largest level that the header of a PGM or PPM allows."""
    arguments = header.tile[0].args
    return int(arguments[-1]) if isinstance(arguments, tuple) else 65535


def _is_large_png(header: ImageFile.ImageFile) -> bool:
    return header.format == "PNG" and header.width * header.height > _LARGE_PIXELS


def _decode_large_png(picture: ImageFile.ImageFile, data: bytes, flags: int) -> NDArray[Any]:
    """OpenCV decodes straight into the array, where Pillow would hold a larger copy beside it."""
    orientation = _orientation(picture)
    picture.verify()  # OpenCV would only print what is wrong
    with open(os.memfd_create("png"), "wb") as file:  # noqa: PTH123
        file.write(data)
        file.flush()
        # Only this form of the call hands over its own array. `imdecode` returns a copy.
        flags |= cv2.IMREAD_IGNORE_ORIENTATION
        values = cv2.imread(f"/proc/self/fd/{file.fileno()}", dst=None, flags=flags)
    return _upright(_decoded(values), orientation)


def _decoded(values: NDArray[Any] | None) -> NDArray[Any]:
    if values is None:
        raise ValueError("its pixels cannot be decoded")
    return values


def _decode_deep(picture: ImageFile.ImageFile, data: bytes) -> DeepImage:
    declared, in_colour = declared_bits(picture, data), picture.mode.startswith("RGB")
    flags = cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_COLOR if in_colour else 0)
    if picture.format == "PPM":  # Pillow would rescale the levels, and slowly.
        values = _decoded(cv2.imdecode(np.frombuffer(data, np.uint8), flags))
        bits = _ppm_white(picture).bit_length()
        return DeepImage(values, bits if 8 < bits < 16 else None)
    if _is_large_png(picture):
        return DeepImage(_decode_large_png(picture, data, flags), declared)
    ImageOps.exif_transpose(picture, in_place=True)
    if in_colour:  # Pillow has found the file whole, but keeps only the top 8 bits.
        return DeepImage(_decoded(cv2.imdecode(np.frombuffer(data, np.uint8), flags)), declared)
    values = np.asarray(picture)
    return DeepImage(values.astype(values.dtype.newbyteorder("="), copy=False), declared)


def _decode_eight_bit(picture: ImageFile.ImageFile, data: bytes) -> Image:
    if _is_large_png(picture):
        return _decode_large_png(picture, data, cv2.IMREAD_COLOR)
    ImageOps.exif_transpose(picture, in_place=True)
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    image = np.empty((picture.height, picture.width, 3), np.uint8)
    # In bands, because each step from Pillow to an array copies what it is given.
    for top in range(0, picture.height, _BAND_ROWS):
        band = picture.crop((0, top, picture.width, min(top + _BAND_ROWS, picture.height)))
        colour = np.asarray(band if band.mode == mode else band.convert(mode))
        image[top : top + _BAND_ROWS] = cv2.cvtColor(colour, cv2.COLOR_RGB2BGR)
    return image


def _has_more_pages(picture: ImageFile.ImageFile) -> bool:
    """Whether the file holds several pictures. A TIFF's smaller second page is only a preview."""
    if picture.format == "MPO" or not getattr(picture, "is_animated", False):
        return False
    if picture.format != "TIFF":
        return True
    first = picture.size
    picture.seek(1)
    more = picture.width * 2 > first[0]
    picture.seek(0)
    return more


def _resized(image: Image, size_wh: tuple[int, int]) -> Image:
    width, height = size_of(image)
    if (width, height) == size_wh:
        return image
    # Reduced decoding rounds odd sides up; cutting that line off beats resampling the board.
    if 0 <= width - size_wh[0] <= 1 and 0 <= height - size_wh[1] <= 1:
        return image[: size_wh[1], : size_wh[0]]
    method = cv2.INTER_AREA if size_wh[0] < width * 0.7 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, size_wh, interpolation=method), np.uint8)
