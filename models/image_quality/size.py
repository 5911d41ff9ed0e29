"""Whether a picture has enough pixels to show a defect."""

import math

from boards.images import scaled_size
from models.image_quality.errors import UnfitPicture
from models.image_quality.measures import Measures

_SMALLEST_SIDE = 32
_THUMBNAIL_SIDE = 180
_VGA_SIDE = 640
_CROWDED = -2.25
_GRAIN_CONTRAST = -2.3


def check_pixels(size_wh: tuple[int, int], scale: float) -> None:
    """Raise `UnfitPicture` if a picture at working `scale` is too small to run the detector on."""
    if min(size_wh) < _SMALLEST_SIDE:
        raise UnfitPicture(
            f"the image is far too small: only {size_wh[0]}x{size_wh[1]} at scale {scale:g}"
        )


def check_thumbnail(size_wh: tuple[int, int], scale: float, measures: Measures) -> None:
    """Raise `UnfitPicture` for a thumbnail, when the product's own size is not known.

    No camera takes pictures as small as the smallest thumbnails. A larger one is known by a whole
    board's detail being crowded into the finest wavelengths.
    """
    width, height = scaled_size(size_wh, 1 / scale)
    side = max(width, height, *size_wh)
    exposure, sharpness = measures.exposure, measures.sharpness
    # The grain of a grey surface is as fine as a thumbnail's pads, but has far less contrast.
    contrast = sharpness.fine_power - 2 * math.log(exposure.median + 10)
    patterned = exposure.coloured or exposure.binarised or contrast > _GRAIN_CONTRAST
    if side < _THUMBNAIL_SIDE or (side < _VGA_SIDE and patterned and sharpness.crowding > _CROWDED):
        raise UnfitPicture(
            f"the image is far too small to show a defect, only {width}x{height}: "
            "is it a thumbnail?"
        )
