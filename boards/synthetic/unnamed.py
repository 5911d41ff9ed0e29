"""Faults that no class describes, painted onto any picture of a good board."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes
from boards.errors import DataError
from boards.images import Image

Paint = tuple[NDArray[np.float32], NDArray[Any]]
"""Opacity (H, W) from 0 to 1, and the BGR colour or (H, W, 3) picture that it lays on."""

_PATCH = 128
_TRIES = 500
_VISIBLE = 8
"""Grey levels. Paint that changes its place by less, as white on white does, is no fault."""


def paint_fault(
    image: Image, kind: str, seed: int, mask: NDArray[Any] | None = None
) -> tuple[Image, Boxes]:
    """A copy of `image` with one fault of `KINDS`, and its box. `mask` (H, W) is the board.

    Lines are 2 px wide and 40 to 100 long, spots 12 to 20 px across, and stains 24 to 56.
    """
    rng = np.random.default_rng([seed, 7])
    height, width = image.shape[:2]
    for _ in range(_TRIES):
        left, top = (int(rng.integers(side - _PATCH + 1)) for side in (width, height))
        window = np.s_[top : top + _PATCH, left : left + _PATCH]
        patch = image[window]
        opacity, colour = _PAINTERS[kind](patch, rng)
        covered = opacity > 0.3 * opacity.max()
        if not covered.any() or (mask is not None and not mask[window][covered].all()):
            continue
        change = opacity[..., None] * (colour - patch.astype(np.float32))
        if np.median(np.abs(change).max(axis=2)[covered]) < _VISIBLE:
            continue
        painted = image.copy()
        painted[window] = (patch + change).round().clip(0, 255)
        x, y, w, h = cv2.boundingRect(covered.astype(np.uint8))
        return painted, Boxes.of([x, y, x + w, y + h], [kind]).moved(shift_xy=(left, top))
    raise DataError(f"the picture has no place where a {kind} would show")


def _line(rng: np.random.Generator, curl: float) -> NDArray[np.float32]:
    steps = int(rng.integers(20, 51))
    turns = rng.normal(0, curl / 2) + rng.normal(0, curl, steps)
    headings = rng.uniform(0, 2 * np.pi) + turns.cumsum()
    points = (2 * np.column_stack([np.cos(headings), np.sin(headings)])).cumsum(axis=0)
    points += _PATCH / 2 - (points.min(axis=0) + points.max(axis=0)) / 2
    # Drawn four times as large, because OpenCV makes thin lines wider than asked.
    large = np.zeros((_PATCH * 4, _PATCH * 4), np.uint8)
    cv2.polylines(large, [(points * 4).astype(np.int32)], False, 255, 7)
    return cv2.resize(large, (_PATCH, _PATCH), interpolation=cv2.INTER_AREA).astype("f") / 255


def _blob(rng: np.random.Generator, diameter: float, softness: float) -> NDArray[np.float32]:
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    radii = diameter / 2 * rng.uniform(0.8, 1.15, len(angles))
    corners = _PATCH / 2 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    shape = np.zeros((_PATCH, _PATCH), np.float32)
    cv2.fillPoly(shape, [corners.round().astype(np.int32)], 1)
    return np.asarray(cv2.GaussianBlur(shape, (0, 0), softness), np.float32)


def _scratch(_: Image, rng: np.random.Generator) -> Paint:
    return _line(rng, 0.01) * rng.uniform(0.5, 0.9), np.full(3, rng.uniform(170, 220))


def _hair(_: Image, rng: np.random.Generator) -> Paint:
    return _line(rng, 0.08) * rng.uniform(0.7, 0.95), np.array([14, 20, 28]) * rng.uniform(0.6, 1.6)


def _splash(_: Image, rng: np.random.Generator) -> Paint:
    shine = cv2.GaussianBlur(rng.normal(0, 110, (_PATCH, _PATCH)), (0, 0), 1.5)[..., None]
    return _blob(rng, rng.uniform(12, 20), 0.7), rng.uniform(140, 200) + shine


def _stain(_: Image, rng: np.random.Generator) -> Paint:
    return _blob(rng, rng.uniform(24, 56), 3) * rng.uniform(0.2, 0.35), np.array([20, 45, 75])


def _residue(_: Image, rng: np.random.Generator) -> Paint:
    mottle = cv2.GaussianBlur(rng.normal(0, 1.5, (_PATCH, _PATCH)), (0, 0), 2) + 1
    opacity = _blob(rng, rng.uniform(20, 44), 2) * mottle * rng.uniform(0.15, 0.3)
    return opacity.astype(np.float32), np.array([205, 220, 225])


def _missing_pad(patch: Image, _: np.random.Generator) -> Paint:
    """Covers a bright island of 12 to 40 px with the colour of the board around it."""
    around = np.median(patch.reshape(-1, 3), axis=0)
    bright = ((patch - around).max(axis=2) > 50).astype(np.uint8)
    joined = cv2.morphologyEx(bright, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    opacity = np.zeros((_PATCH, _PATCH), np.uint8)
    for contour in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, w, h = cv2.boundingRect(contour)
        whole = min(x, y) > 2 and max(x + w, y + h) < _PATCH - 2
        if whole and min(w, h) >= 12 and max(w, h) <= 40 and cv2.contourArea(contour) > w * h / 2:
            cv2.fillConvexPoly(opacity, cv2.convexHull(contour), 1)
            break
    grown = cv2.dilate(opacity, np.ones((3, 3), np.uint8)).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(grown, (0, 0), 0.7), np.float32), around


_PAINTERS: dict[str, Callable[[Image, np.random.Generator], Paint]] = {
    "scratch": _scratch,
    "hair": _hair,
    "splash": _splash,
    "stain": _stain,
    "residue": _residue,
    "missing_pad": _missing_pad,
}
KINDS = tuple(_PAINTERS)
