"""Judging a picture with no good board to compare it with.

Any product's sound picture must be accepted, so these limits are wide. Good boards give closer
ones: see `Norms`.
"""

from dataclasses import dataclass

from boards.images import Image, rescale, scaled_size, size_of
from models.image_quality import causes
from models.image_quality.errors import UnfitPicture
from models.image_quality.exposure import Exposure
from models.image_quality.frame import check_frame
from models.image_quality.measures import SMALL_FIELD, Measures, measure
from models.image_quality.scene import SceneMeasures, scene_of
from models.image_quality.sharpness import Sharpness
from models.image_quality.size import check_crowding, check_thumbnail

_LEAST_HIGHLIGHT_GREY, _LEAST_HIGHLIGHT_COLOUR = 66, 88
_MOST_CLIPPED, _MOST_COLOUR_CLIPPED, _MOST_GLARE = 0.65, 0.35, 0.006
_LEAST_FINE, _LEAST_COARSE = -5.8, -3.85
_MOST_SHADOW = 145
_LEAST_ABOVE_NOISE = 0.5
_LEAST_CROSSWISE = 0.018


@dataclass(frozen=True)
class Appearance:
    """What a picture looks like, for comparing it with its product's others. See `Usual`."""

    size_wh: tuple[int, int]
    """As the camera took it."""
    measures: Measures
    scene: SceneMeasures


def check_alone(image: Image, scale: float) -> Appearance:
    """Raise `UnfitPicture` if `image`, (H, W, 3) at working `scale`, could hide a defect."""
    check_frame(image, scale)
    check_thumbnail(size_of(image), scale)
    # Enlarging a picture makes it look soft, but loses nothing.
    unenlarged = rescale(image, 1 / scale) if scale > 1 else image
    size_wh = scaled_size(size_of(image), 1 / scale)
    measures, scene = measure(unenlarged), scene_of(unenlarged)
    may_be_plain = measures.exposure.binarised or max(size_wh) < SMALL_FIELD
    if cause := (
        _exposure_cause(measures.exposure)
        or empty_cause(measures)
        or (None if may_be_plain else scene.cause)
    ):
        raise UnfitPicture(cause)
    # Blur comes last, as a cover's edge and a thumbnail's aliasing can both look like it.
    check_crowding(image, scale, measures)
    if cause := _blur_cause(measures):
        raise UnfitPicture(cause)
    return Appearance(size_wh, measures, scene)


def empty_cause(measures: Measures) -> str | None:
    """Why a picture that is not blank still shows no board, or None."""
    if measures.exposure.binarised and measures.exposure.shadow < 8:
        return None  # A scan may well hold only parallel tracks.
    if measures.sharpness.above_noise < _LEAST_ABOVE_NOISE:
        return causes.ONLY_NOISE
    if measures.crosswise < _LEAST_CROSSWISE:
        return causes.ONLY_LINES
    return None


def _exposure_cause(exposure: Exposure) -> str | None:
    # Boards have bright pads, while a monochrome camera may be watching a dull, even surface.
    least_highlight = _LEAST_HIGHLIGHT_COLOUR if exposure.coloured else _LEAST_HIGHLIGHT_GREY
    if exposure.highlight < least_highlight:
        return causes.TOO_DARK
    if exposure.binarised:
        return None
    if exposure.clipped > _MOST_CLIPPED or exposure.colour_clipped > _MOST_COLOUR_CLIPPED:
        return causes.OVEREXPOSED.format(share=exposure.clipped)
    if exposure.glare > _MOST_GLARE:
        return causes.GLARE.format(share=exposure.glare)
    if exposure.vivid and exposure.shadow > _MOST_SHADOW:
        return causes.WASHED_OUT
    return None


def _blur_cause(measures: Measures) -> str | None:
    sharpness = measures.sharpness
    if measures.exposure.hard_edged:
        return None
    if _smeared(sharpness, measures.exposure):
        return causes.SMEARED
    if sharpness.fine < _LEAST_FINE or sharpness.coarse < _LEAST_COARSE:
        return causes.OUT_OF_FOCUS
    return None


def _smeared(sharpness: Sharpness, exposure: Exposure) -> bool:
    """One direction is weak, and is blurred too, which a grain or parallel tracks are not."""
    blurred = sharpness.fine_along < (-6.3 if exposure.binarised else -5.7)
    if blurred and sharpness.stillness < -1.15:
        return True
    # A long smear leaves only noise in the fine band, and shows in the middle one.
    if sharpness.fine_along < -6.3 and sharpness.middle_isotropy < -1.3:
        return True
    # Brushed or rolled metal looks the same there, but has no colour.
    return exposure.coloured and sharpness.middle_stillness < -1.55
