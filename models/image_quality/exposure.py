"""How a picture is lit, and how much of it is clipped."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image
from models.image_quality.glare import WHITE, glare_share, pale_share

_CLIPPED = 250
_BRIGHT = 190
"""A third more light clips this level."""
_PALE = 190
_GREY_CHROMA = 4
_VIVID_CHROMA = 25


@dataclass(frozen=True)
class Exposure:
    """How a picture is lit.

    Levels are of each pixel's brightest channel, 0 to 255. Shares are of the area measured.
    """

    shadow: float
    """The 0.5th percentile."""
    median: float
    level: float
    """The 90th percentile, which a missing part or a glint barely moves."""
    highlight: float
    """The 99.5th percentile."""
    chroma: float
    """The mean difference between the brightest and the darkest channel."""
    clipped: float
    """The share with a clipped channel."""
    colour_clipped: float
    """The share with a clipped channel that is not white: solder mask, in the main."""
    bright: float
    """The share that a third more light would clip."""
    glare: float
    """The share in the largest white patch that fades out at its rim, as a reflection does."""
    pale: float
    """The share in the largest pale patch, which more light would make look like a reflection."""
    midtones: float
    """The share that is neither near black nor near white."""
    binarised: bool
    """Black and white with little between, where clipping loses nothing."""

    @property
    def coloured(self) -> bool:
        """Whether the picture came from a colour camera and shows any colour."""
        return self.chroma > _GREY_CHROMA

    @property
    def vivid(self) -> bool:
        """Whether the colour is as strong as a solder mask's, and not a tinted white or grey."""
        return self.chroma > _VIVID_CHROMA

    @property
    def hard_edged(self) -> bool:
        """Whether it is binarised with no grey at all, so that nothing has blurred or dimmed it."""
        return self.binarised and self.midtones < 0.002


def exposure_of(overview: Image, mask: Image | None = None) -> Exposure:
    """Measure the light in a small picture, (H, W, 3), where `mask`, (H, W), is not zero."""
    blue, green, red = cv2.split(overview)
    most, least = cv2.max(cv2.max(blue, green), red), cv2.min(cv2.min(blue, green), red)
    inside = mask > 0 if mask is not None and mask.any() else _without_white_margins(least)
    high, low = most[inside], least[inside]
    counts = np.bincount(high, minlength=256)
    up_to = counts.cumsum() / len(high)
    shadow, median, level, highlight = np.searchsorted(up_to, (0.005, 0.5, 0.9, 0.995)).tolist()
    chroma = float(high.mean() - low.mean())
    black, between = counts[:50].sum(), counts[50:200].sum()
    return Exposure(
        shadow=float(shadow),
        median=float(median),
        level=float(level),
        highlight=float(highlight),
        chroma=chroma,
        clipped=float(1 - up_to[_CLIPPED - 1]),
        colour_clipped=float(np.mean((high >= _CLIPPED) & (low < _PALE))),
        bright=float(1 - up_to[_BRIGHT - 1]),
        glare=glare_share(least, inside, coloured=chroma > _VIVID_CHROMA),
        pale=pale_share(least, inside),
        midtones=float(between / len(high)),
        binarised=bool(chroma <= _GREY_CHROMA and black > between and counts[200:].sum() > between),
    )


def _without_white_margins(least: NDArray[Any]) -> NDArray[np.bool_]:
    """A backlit or white background is clipped by design. In a binarised scan, white is board."""
    left, top, width, height = cv2.boundingRect((least < WHITE).astype(np.uint8))
    binarised = not cv2.countNonZero(cv2.inRange(least, np.array(50), np.array(200)))
    inside = np.full(least.shape, binarised or width * height < 0.1 * least.size)
    inside[top : top + height, left : left + width] = True
    return inside
