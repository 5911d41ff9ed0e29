"""Faults of a frame that no product can excuse."""

from boards.images import Image, blank_reason, size_of
from models.fitness.errors import UnfitPicture

_SMALLEST_SIDE = 32


def check_frame(image: Image, scale: float) -> None:
    """Raise `UnfitPicture` if `image`, (H, W, 3) at working `scale`, is tiny or blank."""
    width, height = size_of(image)
    if min(width, height) < _SMALLEST_SIDE:
        raise UnfitPicture(f"the image is only {width}x{height} at scale {scale:g}")
    if reason := blank_reason(image):
        raise UnfitPicture(reason)


def check_size(size_wh: tuple[int, int], good_size_wh: tuple[int, int]) -> None:
    """Raise `UnfitPicture` if a frame is far smaller than the frames of good boards."""
    if max(size_wh) < 0.5 * max(good_size_wh):
        raise UnfitPicture("the image is far too small for this product")
