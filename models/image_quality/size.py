"""Whether a picture has enough pixels to show a defect."""

import math

import numpy as np

from boards.images import Image, scaled_size, size_of
from models.image_quality.errors import UnfitPicture
from models.image_quality.measures import SMALL_FIELD, Measures
from models.image_quality.sampling import detailed_tiles

_SMALLEST_SIDE = 32
_THUMBNAIL_SIDE = 180
_VGA_SIDE = 640
_CROWDED, _CROWDED_IF_SMALL = 0.62, 0.55
_NOISE_POWER = 50
_GRAIN_CONTRAST = -2.3


def check_pixels(size_wh: tuple[int, int], scale: float) -> None:
    """Raise `UnfitPicture` if a picture at working `scale` is too small to run the detector on."""
    if min(size_wh) < _SMALLEST_SIDE:
        raise UnfitPicture(
            f"the image is far too small: only {size_wh[0]}x{size_wh[1]} at scale {scale:g}"
        )


def check_thumbnail(size_wh: tuple[int, int], scale: float) -> None:
    """Raise `UnfitPicture` for a picture, at working `scale`, smaller than any camera takes."""
    if _long_side(size_wh, scale) < _THUMBNAIL_SIDE:
        raise _too_small(size_wh, scale)


def check_crowding(image: Image, scale: float, measures: Measures) -> None:
    """Raise `UnfitPicture` for a larger thumbnail, in which tracks are only a few pixels apart."""
    side, exposure = _long_side(size_of(image), scale), measures.exposure
    # The grain of a grey surface is as fine as a thumbnail's pads, but has far less contrast.
    contrast = measures.sharpness.fine_power - 2 * math.log(exposure.median + 10)
    patterned = exposure.coloured or exposure.binarised or contrast > _GRAIN_CONTRAST
    limit = _CROWDED_IF_SMALL if side < SMALL_FIELD else _CROWDED
    if side < _VGA_SIDE and patterned and _crowding(image, scale) > limit:
        raise _too_small(size_of(image), scale)


def _crowding(image: Image, scale: float) -> float:
    """The variogram at 3 px against 12 px, in the median tile. Near 1, detail is that fine.

    The power spectrum cannot tell this, as it takes such fine detail for the sensor's noise.
    """
    # A working scale under 1 is the user's choice, and does not make the picture a thumbnail.
    tiles, step = detailed_tiles(image), max(1, int(3 * min(scale, 1)))
    near, far = (
        np.square(tiles[:, lag:] - tiles[:, :-lag]).mean(axis=(1, 2))
        + np.square(tiles[:, :, lag:] - tiles[:, :, :-lag]).mean(axis=(1, 2))
        for lag in (step, 4 * step)
    )
    return float(np.median(near / (far + _NOISE_POWER)))


def _long_side(size_wh: tuple[int, int], scale: float) -> int:
    return max(*scaled_size(size_wh, 1 / scale), *size_wh)


def _too_small(size_wh: tuple[int, int], scale: float) -> UnfitPicture:
    width, height = scaled_size(size_wh, 1 / scale)
    return UnfitPicture(
        f"the image is far too small to show a defect, only {width}x{height}: is it a thumbnail?"
    )
