"""Whether a board is in view, read from how detail is spread over the picture."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, scaled_size, size_of
from models.image_quality import causes

Map = NDArray[np.float32]

_SIDE = 320
_AVERAGED = 4
"""At most so many pixels a side are averaged into one, which bounds the cost."""
_CELL = 4
_LAG_CELLS = 4
_DIRECTIONS = 24
_FLAT_SHARE, _FLAT_LEVELS = 0.12, 4
"""A featureless place has less than this share of the picture's contrast, and these levels."""
_SAME_COLOUR = 30
_DARK = 45
_LEAST_VARIETY = 0.6
_MOST_COVERED, _MOST_COVERED_DARK = 0.75, 0.5
"""A close-up of a board may show much plain solder mask, but that is lit."""
_PERCENTILES = np.arange(0.5, 100)


@dataclass(frozen=True)
class SceneMeasures:
    """What a picture holds, whatever its size."""

    variety: float
    """How much brightness or contrast changes from place to place, along the direction where it
    changes least. An empty conveyor looks the same all along its travel, whatever its texture."""
    covered: float
    """The share in one featureless region that cuts the rest off, as a cover on the lens does."""
    cover_is_dark: bool
    detail: tuple[float, ...]
    """The strength of corners and spots, in grey levels, at each of 100 percentiles of the area.
    Straight edges, such as a machine's, count for nothing."""

    @property
    def cause(self) -> str | None:
        """Why this is no view of a board, or None."""
        if self.covered > (_MOST_COVERED_DARK if self.cover_is_dark else _MOST_COVERED):
            return causes.COVERED.format(share=self.covered)
        return causes.ONLY_TEXTURE if self.variety < _LEAST_VARIETY else None


def scene_of(image: Image) -> SceneMeasures:
    """Measure `image`, (H, W, 3)."""
    small = _shrunk(image).astype(np.float32)
    level = _cells(small)
    contrast = np.sqrt(_cells(np.square(small - cv2.blur(small, (9, 9)))).mean(axis=2))
    corners = cv2.cornerMinEigenVal(np.max(cv2.split(small), axis=0), 5)
    detail = np.sqrt(_cells(corners).clip(0))
    return SceneMeasures(
        _variety(level, contrast),
        *_covered(level, contrast, detail),
        tuple(np.percentile(detail, _PERCENTILES).tolist()),
    )


def _shrunk(image: Image) -> Image:
    """Averaged, so that a sensor's noise and a belt's grain fade."""
    if (scale := _SIDE / max(size_of(image))) >= 1:
        return image
    size_wh = scaled_size(size_of(image), scale)
    if scale < 1 / _AVERAGED:  # averaging by a whole factor is the quicker kind
        sampled_wh = [_AVERAGED * side for side in size_wh]
        image = np.asarray(cv2.resize(image, sampled_wh, interpolation=cv2.INTER_NEAREST), np.uint8)
    return np.asarray(cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA), np.uint8)


def _cells(values: Map) -> Map:
    size_wh = scaled_size(values.shape[1::-1], 1 / _CELL)
    return np.asarray(cv2.resize(values, size_wh, interpolation=cv2.INTER_AREA), np.float32)


def _variety(level: Map, contrast: Map) -> float:
    """The largest second difference, which uneven light hardly moves."""
    maps = np.log(cv2.GaussianBlur(np.dstack([level + 10, contrast + 3]), (0, 0), 1.5))
    height, width = contrast.shape
    inner = tuple(max(1, side - 2 * _LAG_CELLS) for side in (width, height))

    def moved(x: float, y: float) -> Any:
        return cv2.warpAffine(
            maps, np.array([[1, 0, x - _LAG_CELLS], [0, 1, y - _LAG_CELLS]], float), inner
        )

    angles, twice = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS, 2 * moved(0, 0)
    changes = [
        cv2.norm(moved(x, y) + moved(-x, -y), twice, cv2.NORM_INF)
        for x, y in zip(_LAG_CELLS * np.cos(angles), _LAG_CELLS * np.sin(angles), strict=True)
    ]
    return float(min(changes))


def _covered(level: Map, contrast: Map, detail: Map) -> tuple[float, bool]:
    """The share in the largest featureless region of one colour, and whether that is dark.

    A plain background runs all around its board, and so counts as nothing.
    """
    flat = contrast < min(_FLAT_SHARE * float(np.percentile(contrast, 99)), _FLAT_LEVELS)
    wide = cv2.morphologyEx(flat.astype(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    if not wide.any():
        return 0.0, False
    cover = _heaviest_region(wide, wide)
    colour = np.median(level[cover], axis=0)
    differs = np.abs(level - colour).max(axis=2) > _SAME_COLOUR
    cover &= ~differs
    runs_off = _heaviest_region(~cover, detail * ~cover) & differs
    runs_off[1:-1, 1:-1] = False
    return float(cover.mean()) if runs_off.any() else 0.0, bool(colour.max() < _DARK)


def _heaviest_region(mask: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.bool_]:
    labels = cv2.connectedComponents(mask.astype(np.uint8))[1]
    heaviest = 1 + np.bincount(labels.ravel(), weights.ravel(), minlength=2)[1:].argmax()
    return np.asarray(labels == heaviest)
