"""Judging a picture with no good board to compare it with."""

from boards.images import Image
from models.fitness.frame import check_frame


def check_alone(image: Image, scale: float) -> None:
    """Raise `UnfitPicture` if `image`, (H, W, 3) at working `scale`, could hide a defect."""
    check_frame(image, scale)
