"""Faults of a frame that no product can excuse."""

from boards.images import Image, size_of
from models.image_quality.blank import blank_reason
from models.image_quality.caption import caption_reason
from models.image_quality.errors import UnfitPicture
from models.image_quality.mosaic import check_mosaic
from models.image_quality.size import check_pixels
from models.image_quality.unwritten import unwritten_share


def check_frame(image: Image, scale: float) -> None:
    """Raise `UnfitPicture` for a tiny, blank or partly unwritten frame, a caption or a mosaic.

    `image` is (H, W, 3) at working `scale`. At any scale but 1 a mosaic has been averaged away:
    call `check_mosaic` before rescaling.
    """
    check_pixels(size_of(image), scale)
    if reason := blank_reason(image) or caption_reason(image):
        raise UnfitPicture(reason)
    if share := unwritten_share(image):
        raise UnfitPicture(
            f"the image is partly blank: {share:.0%} of it is one flat colour. "
            "Was it written or sent only in part?"
        )
    if scale == 1:
        check_mosaic(image)
