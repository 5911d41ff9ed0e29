"""Made-up surfaces with grain, streaks, spots and patches, which resemble no product."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image


def random_texture(rng: np.random.Generator, side: int, backgrounds: Sequence[Image]) -> Image:
    """A random (side, side, 3) texture, on a plain ground or on one of the `backgrounds`."""
    ground = backgrounds[int(rng.integers(len(backgrounds)))]
    picture = cv2.resize(ground, (side, side)).astype(np.float32)
    if rng.random() < 0.6:
        picture[:] = picture.mean(axis=(0, 1)) * rng.uniform(0.5, 1.5)
    picture += (_noise(rng, side, 0.4, 1.5) * rng.uniform(1, 18))[..., None]
    for _ in range(rng.integers(1, 4)):
        marks = _streaks(rng, side) if rng.random() < 0.4 else _blotches(rng, side)
        picture += marks[..., None] * rng.choice((-1, 1)) * rng.uniform(15, 110)
    return picture.clip(0, 255).astype(np.uint8)


def _noise(rng: np.random.Generator, side: int, least: float, most: float) -> NDArray[Any]:
    """With a spread of 1, and features of a size between these sigmas, often longer one way."""
    sigma_x, sigma_y = np.exp(rng.uniform(np.log(least), np.log(most)) + rng.normal(0, 0.4, 2))
    white = rng.standard_normal((side, side), np.float32)
    smooth = cv2.GaussianBlur(white, (0, 0), sigma_x, sigmaY=sigma_y)
    return np.asarray((smooth - smooth.mean()) / smooth.std())


def _blotches(rng: np.random.Generator, side: int) -> NDArray[Any]:
    field = _noise(rng, side, 0.7, 10) + 0.3 * _noise(rng, side, 0.5, 2)
    field += rng.uniform(0, 0.8) * _noise(rng, side, 8, 14)
    return np.asarray(((field - rng.uniform(0.6, 2.4)) * rng.uniform(1, 4)).clip(0, 1))


def _streaks(rng: np.random.Generator, side: int) -> NDArray[Any]:
    marks = np.zeros((side, side), np.float32)
    heading = rng.integers(2) * np.pi / 2 if rng.random() < 0.6 else rng.uniform(0, np.pi)
    for _ in range(rng.integers(1, 5)):
        centre, turned = rng.uniform(0, side, 2), heading + rng.normal(0, 0.05)
        half = np.array([np.cos(turned), np.sin(turned)]) * side * rng.uniform(0.05, 0.7)
        ends = [tuple(end.astype(int).tolist()) for end in (centre - half, centre + half)]
        cv2.line(marks, ends[0], ends[1], 1, int(rng.integers(1, 7)))
    broken = 1 + 0.3 * _noise(rng, side, 1, 5)
    return np.asarray(cv2.GaussianBlur(marks * broken, (0, 0), rng.uniform(0.4, 1.8)))
