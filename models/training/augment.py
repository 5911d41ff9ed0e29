"""One training crop: a random pose, colour and focus around a point of a board."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, areas
from boards.images import Image, size_of
from models.detector.detector import PADDING
from models.training.pool import ScaledBoard

_WITHOUT_GOLDEN = 0.25
_NOISE = np.random.default_rng(0).normal(0, 16, (512, 512, 3)).astype(np.int8)


@dataclass(frozen=True)
class Augmentation:
    """How far a crop may depart from the picture."""

    least_visible: float
    """A defect with less of its box in the crop is neither right nor wrong to call."""
    turns: bool
    """Whether crops are turned by quarters as well as flipped."""
    colour_strength: float
    stays_inside: bool
    """Whether a crop keeps to the picture, so that as little of it as possible is padding."""


SMALL_DEFECTS = Augmentation(0.7, turns=True, colour_strength=1, stays_inside=False)
LARGE_DEFECTS = Augmentation(0.4, turns=False, colour_strength=0.5, stays_inside=True)
"""These are often patches of texture, which have a direction and a shade, and no one shape."""


@dataclass(frozen=True, eq=False)
class TrainingCrop:
    """One training example. `image` and `golden` are uint8 BGR (side, side, 3)."""

    image: Image
    golden: Image | None
    boxes: Boxes
    ignored: Boxes
    annotated_classes: frozenset[str] | None


def crop_at(
    rng: np.random.Generator,
    view: ScaledBoard,
    point_xy: NDArray[Any],
    side: int,
    how: Augmentation = SMALL_DEFECTS,
) -> TrainingCrop:
    """An augmented crop of `view` that holds `point_xy`."""
    affine = _pose(rng, point_xy, side, how.turns)
    if how.stays_inside:
        affine = _kept_inside(affine, size_of(view.image), side)
    colours = how.colour_strength * _colours(rng) + (1 - how.colour_strength) * np.eye(3, 4)
    image = _render(rng, view.image, affine, colours, side)
    golden = None
    # Some crops go without, so that one model serves lines with and without a golden board.
    if view.golden is not None and rng.random() > _WITHOUT_GOLDEN:
        misplaced = affine.copy()
        misplaced[:, 2] += rng.normal(0, 0.35, 2)
        golden = _render(rng, view.golden, misplaced, colours * rng.normal(1, 0.02), side)
    whole = view.boxes.warped(affine)
    inside = whole.clipped((side, side))
    shown = areas(inside.xyxy) / np.maximum(areas(whole.xyxy), 1e-6)
    ignored = inside[(shown > 0.15) & (shown < how.least_visible)]
    if view.ignored:
        ignored = Boxes.join([ignored, view.ignored.warped(affine)])
    return TrainingCrop(
        image, golden, inside[shown >= how.least_visible], ignored, view.annotated_classes
    )


def rephotograph(
    rng: np.random.Generator, view: ScaledBoard
) -> tuple[Image, Image | None, NDArray[Any]]:
    """The whole board and its golden board as in another photograph, and the affine back."""
    width, height = size_of(view.image)
    affine = cv2.getRotationMatrix2D(
        (width / 2, height / 2), rng.uniform(-2, 2), rng.uniform(0.98, 1.02)
    )
    affine[:, 2] = affine[:, 2] + rng.uniform(-8, 8, 2)
    gain, blur = rng.uniform(0.8, 1.25), rng.uniform(0.2, 0.8)

    def retake(image: Image) -> Image:
        moved = cv2.warpAffine(image, affine, (width, height), borderMode=cv2.BORDER_REPLICATE)
        lit = cv2.convertScaleAbs(cv2.GaussianBlur(moved, (3, 3), blur), alpha=gain)
        return np.asarray(lit, np.uint8)

    golden = None if view.golden is None else retake(view.golden)
    return retake(view.image), golden, cv2.invertAffineTransform(affine)


def _pose(rng: np.random.Generator, point_xy: NDArray[Any], side: int, turns: bool) -> NDArray[Any]:
    """Any flip, and perhaps a quarter turn; mostly also a zoom and a slight tilt."""
    draws = rng.uniform(-1, 1, 9)
    linear = np.diag(np.copysign(1, draws[:2]))[:: -1 if turns and draws[2] >= 0 else 1]
    resampled = draws[3] < 0.6
    if resampled:
        tilt = 0.04 * draws[4]
        zoom = np.exp(0.27 * draws[5] + 0.08 * draws[6] * np.array([1, -1]))
        linear = np.array([[1, -tilt], [tilt, 1]]) * zoom @ linear
    shift = side / 2 + draws[7:] * side * 0.3 - linear @ point_xy
    return np.column_stack([linear, shift if resampled else shift.round()])


def _kept_inside(affine: NDArray[Any], size_wh: tuple[int, int], side: int) -> NDArray[Any]:
    """Shifted so that the picture fills the crop, or if it is smaller, lies wholly in it."""
    ends = np.array([(0, 0), size_wh]) @ affine[:, :2].T
    limits = np.sort([-ends.min(axis=0), side - ends.max(axis=0)], axis=0)
    return np.column_stack([affine[:, :2], affine[:, 2].clip(*limits)])


def _colours(rng: np.random.Generator) -> NDArray[Any]:
    """A (3, 4) colour transform: other lighting, and now and then another solder mask."""
    mix = np.eye(3)
    if rng.random() < 0.15:
        blend = rng.random()
        mix = blend * mix[rng.permutation(3)] + (1 - blend) * mix[rng.permutation(3)]
    mix += (1 / 3 - mix) * rng.uniform(-0.1, 0.25)
    gain = np.exp(rng.uniform(-0.3, 0.35) + rng.uniform(-0.08, 0.08, 3))
    return np.column_stack([mix * gain[:, None], np.full(3, rng.uniform(-12, 12))])


def _render(
    rng: np.random.Generator, source: Image, affine: NDArray[Any], colours: NDArray[Any], side: int
) -> Image:
    # Boxes measure from pixel corners, and OpenCV from pixel centres.
    centred = affine.copy()
    centred[:, 2] += (affine[:, :2].sum(axis=1) - 1) / 2
    crop = cv2.warpAffine(source, centred, (side, side), borderValue=PADDING)
    crop = cv2.transform(crop, colours)
    blur, noise = rng.random(2)
    if blur < 0.25:
        crop = cv2.GaussianBlur(crop, (5, 5), 0.4 + 2.2 * blur)
    if noise < 0.35:
        top, left = rng.integers(max(len(_NOISE) - side, 1), size=2)
        grain = _NOISE[top : top + side, left : left + side]
        crop = cv2.addWeighted(crop, 1, grain, 0.6 * noise, 0, dtype=cv2.CV_8U)
    return np.asarray(crop, np.uint8)
