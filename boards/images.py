"""The one image reader. Whatever it returns is whole, upright, 8-bit and BGR."""

import io
import warnings
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, ImageOps
from PIL import Image as Pillow

from boards.errors import DataError

Image = NDArray[np.uint8]

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"})
MAX_PIXELS = 120_000_000
MAX_FILE_BYTES = 1_000_000_000

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF")
_REDUCED = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    1: cv2.IMREAD_COLOR,
}
_BLANK_SPREAD = 12

# MAX_PIXELS is the limit, and its message says more than this warning does.
warnings.filterwarnings("ignore", category=Pillow.DecompressionBombWarning)
warnings.filterwarnings("ignore", "Corrupt EXIF data", module="PIL")


def read_bytes(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise DataError(f"{path}: {size:,} bytes is over the limit of {MAX_FILE_BYTES:,}")
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def read_image(path: Path, scale: float = 1.0) -> Image:
    return decode_image(read_bytes(path), str(path), scale)


def image_size(path: Path) -> tuple[int, int]:
    """Upright width and height, from the header alone."""
    try:
        with path.open("rb") as file:
            return _upright_size(_open(file, str(path)))
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def encoded_size(data: bytes, name: str) -> tuple[int, int]:
    """`image_size` for a file that is already in memory."""
    return _upright_size(_open(io.BytesIO(data), name))


def decode_image(data: bytes, name: str, scale: float = 1.0) -> Image:
    """Decode with each side multiplied by `scale`. `name` is for error messages."""
    header = _open(io.BytesIO(data), name)
    size_wh = scaled_size(_upright_size(header), scale)
    if size_wh[0] * size_wh[1] > MAX_PIXELS:
        raise DataError(f"{name}: at scale {scale:g} it is over {MAX_PIXELS:,} pixels")
    if header.format in ("JPEG", "MPO") and header.mode in ("RGB", "L"):
        return _resized(_decode_jpeg(data, name, scale), size_wh)
    try:
        ImageOps.exif_transpose(header, in_place=True)
        return _resized(_to_bgr(header), size_wh)
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise DataError(f"{name}: the image is truncated or damaged ({error})") from error


def encode_image(image: Image, suffix: str = ".jpg", quality: int = 90) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix in (".jpg", ".jpeg") else []
    return cv2.imencode(suffix, image, options)[1].tobytes()


def size_of(image: NDArray[np.generic]) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def scaled_size(size_wh: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, round(size_wh[0] * scale)), max(1, round(size_wh[1] * scale))


def rescale(image: Image, scale: float) -> Image:
    return _resized(image, scaled_size(size_of(image), scale))


def blank_reason(image: Image) -> str | None:
    """Why this frame shows no board, or None if it shows something."""
    step = max(1, min(image.shape[:2]) // 256)
    width, height = size_of(image)
    sampled = cv2.resize(image, (width // step, height // step), interpolation=cv2.INTER_NEAREST)
    # Smoothing removes sensor noise; the difference of two blurs removes vignetting.
    fine = cv2.blur(sampled, (3, 3))
    if cv2.absdiff(fine, cv2.blur(fine, (25, 25))).max() >= _BLANK_SPREAD:
        return None
    level = sampled.mean()
    if level < 40:
        return "the image is blank and dark: is the light off or the lens covered?"
    if level > 225:
        return "the image is blank and white: is it overexposed?"
    return "the image is blank: no board is in view"


def _open(file: BinaryIO, name: str) -> Pillow.Image:
    if not file.read(1):
        raise DataError(f"{name}: the file is empty")
    file.seek(0)
    try:
        header = Pillow.open(file, formats=_FORMATS)
    except Pillow.DecompressionBombError as error:
        raise DataError(f"{name}: the image is over the limit of {MAX_PIXELS:,} pixels") from error
    except Pillow.UnidentifiedImageError as error:
        raise DataError(f"{name}: not a whole JPEG, PNG, BMP or TIFF image") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise DataError(f"{name}: the image is truncated or damaged ({error})") from error
    if header.width * header.height > MAX_PIXELS:
        raise DataError(
            f"{name}: {header.width}x{header.height} is over the limit of {MAX_PIXELS:,} pixels"
        )
    return header


def _upright_size(header: Pillow.Image) -> tuple[int, int]:
    # Pillow turns a TIFF's size by itself, and decodes a whole PNG to look for late EXIF data.
    if header.format == "TIFF" or "exif" not in header.info:
        return header.size
    turned = header.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (header.height, header.width) if turned else header.size


def _decode_jpeg(data: bytes, name: str, scale: float) -> Image:
    # libjpeg can drop frequencies while decoding, which is faster than shrinking afterwards.
    reduction = next((n for n in _REDUCED if n * scale <= 1.001), 1)
    image = cv2.imdecode(np.frombuffer(data, np.uint8), _REDUCED[reduction])
    # A copy that stopped half way into a preallocated file decodes, but has no end marker.
    if image is None or data.rfind(b"\xff\xd9") < data.find(b"\xff\xda"):
        raise DataError(f"{name}: the JPEG is truncated or damaged")
    return np.asarray(image, np.uint8)


def _to_bgr(picture: Pillow.Image) -> Image:
    if picture.mode.startswith(("I", "F")):
        grey = np.asarray(picture)
        # Cameras put 10 or 12 bits into 16-bit files, so the depth is read from the values.
        top = next((n for n in (1, 255, 1023, 4095, 16383) if grey.max() <= n), 65535)
        eight_bit = cv2.convertScaleAbs(grey.astype(np.float32), alpha=255 / top)
        return np.asarray(cv2.cvtColor(eight_bit, cv2.COLOR_GRAY2BGR), np.uint8)
    if picture.mode != "RGB":
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    return np.asarray(cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR), np.uint8)


def _resized(image: Image, size_wh: tuple[int, int]) -> Image:
    width, height = size_of(image)
    if (width, height) == size_wh:
        return image
    # Reduced decoding rounds odd sides up; cutting that line off beats resampling the board.
    if 0 <= width - size_wh[0] <= 1 and 0 <= height - size_wh[1] <= 1:
        return image[: size_wh[1], : size_wh[0]]
    method = cv2.INTER_AREA if size_wh[0] < width * 0.7 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, size_wh, interpolation=method), np.uint8)
