"""Seeded ways in which a camera spoils a picture, each at several strengths."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, decode_image, encode_image, rescale, size_of

Point = tuple[float, float]
BAYER_PATTERNS = ("RGGB", "BGGR", "GRBG", "GBRG")


def defocus(image: Image, sigma: float, disc: bool = False) -> Image:
    """Gaussian blur of `sigma` pixels, or a lens's blur disc of the same spread."""
    if not disc:
        return _bytes(cv2.GaussianBlur(image, (0, 0), sigma))
    radius = 2 * sigma
    reach = int(radius) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    return _convolved(image, np.clip(radius + 0.5 - np.hypot(x, y), 0, 1))


def smear(image: Image, length: float, degrees: float) -> Image:
    """Motion blur along a line of `length` pixels, turned clockwise from the x axis."""
    reach = int(length / 2) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    along, across = np.abs(x * cos + y * sin), np.abs(y * cos - x * sin)
    return _convolved(image, np.clip(length / 2 + 0.5 - along, 0, 1) * np.clip(1 - across, 0, 1))


def expose(image: Image, gain: float, veil: float = 0) -> Image:
    """Multiply the light by `gain`, add `veil` grey levels of stray light, and clip."""
    return _bytes(cv2.convertScaleAbs(image, alpha=gain, beta=veil))


def glare(image: Image, centre_xy: Point, radius: float) -> Image:
    """A lamp's reflection: white out to `radius` pixels, and fading as a Gaussian beyond."""
    y, x = np.indices(image.shape[:2], np.float32)
    light = 255 * np.exp(1 - ((x - centre_xy[0]) ** 2 + (y - centre_xy[1]) ** 2) / radius**2)
    return _bytes(image + light[..., None])


def unwritten(image: Image, share: float, level: int, side: int) -> Image:
    """`share` of the picture set to one grey `level`, from `side` 0 to 3 (0 is the bottom)."""
    spoiled = image.copy()
    turned = np.rot90(spoiled, side)
    turned[round(len(turned) * (1 - share)) :] = level
    return spoiled


def mosaic(image: Image, pattern: str) -> Image:
    """What a colour sensor with a Bayer `pattern`, such as "RGGB", gives before demosaicing."""
    raw = np.empty(image.shape[:2], np.uint8)
    for place, colour in enumerate(pattern):
        cells = np.s_[place // 2 :: 2, place % 2 :: 2]
        raw[cells] = image[..., "BGR".index(colour)][cells]
    return _bytes(cv2.cvtColor(raw, cv2.COLOR_GRAY2BGR))


@dataclass(frozen=True)
class Spoiling:
    """One kind of spoiling. Its seed draws what the strength leaves open, such as an angle."""

    strengths: tuple[float, ...]
    """From mild to severe."""
    unit: str
    apply: Callable[[Image, float, np.random.Generator, Point], Image]


def _defocus(image: Image, sigma: float, rng: np.random.Generator, _: Point) -> Image:
    return _recorded(defocus(image, sigma, disc=rng.random() < 0.5), rng)


def _smear(image: Image, length: float, rng: np.random.Generator, _: Point) -> Image:
    # Belts mostly run along an axis of the picture.
    degrees = rng.choice([0, 90, rng.uniform(0, 180), rng.uniform(0, 180)])
    return _recorded(smear(image, length, degrees), rng)


def _dim(image: Image, gain: float, rng: np.random.Generator, _: Point) -> Image:
    return _recorded(expose(image, gain), rng)


def _overexpose(image: Image, gain: float, rng: np.random.Generator, _: Point) -> Image:
    return _recorded(expose(image, gain, veil=rng.choice([0, 25 * gain])), rng, noise=False)


def _glare(image: Image, width: float, rng: np.random.Generator, centre_xy: Point) -> Image:
    return _recorded(glare(image, centre_xy, width * min(size_of(image)) / 2), rng, noise=False)


def _unwritten(image: Image, share: float, rng: np.random.Generator, _: Point) -> Image:
    level, side = int(rng.choice([0, 128, 255])), int(rng.integers(4))
    return _recorded(unwritten(image, share, level, side), rng, noise=False)


def _mosaic(image: Image, quality: float, rng: np.random.Generator, _: Point) -> Image:
    raw = mosaic(image, str(rng.choice(BAYER_PATTERNS)))
    return raw if quality == 100 else _as_jpeg(raw, int(quality))


def _thumbnail(image: Image, side: float, rng: np.random.Generator, _: Point) -> Image:
    return _recorded(rescale(image, side / max(size_of(image))), rng, noise=False)


SPOILINGS = {
    "defocus": Spoiling((1.5, 2, 2.5, 3, 4, 6, 10), "sigma in pixels", _defocus),
    "smear": Spoiling((5, 7, 9, 12, 15, 25, 41), "length in pixels", _smear),
    "dim": Spoiling((0.6, 0.45, 0.3, 0.2, 0.12, 0.06), "gain", _dim),
    "overexposure": Spoiling((1.5, 2, 3, 4, 6), "gain", _overexpose),
    "glare": Spoiling((0.1, 0.2, 0.4, 0.8), "white spot's width over the short side", _glare),
    "unwritten": Spoiling((0.1, 0.25, 0.5, 0.75), "share of the picture", _unwritten),
    "mosaic": Spoiling((100, 90, 70), "JPEG quality, 100 for lossless", _mosaic),
    "thumbnail": Spoiling((320, 256, 160, 128, 96, 64), "long side in pixels", _thumbnail),
}


def spoil(
    image: Image, kind: str, strength: float, seed: int, centre_xy: Point | None = None
) -> Image:
    """`image`, (H, W, 3), spoiled in the way that `SPOILINGS` has under `kind`.

    Glare falls on `centre_xy`, or on the middle of the picture.
    """
    width, height = size_of(image)
    rng = np.random.default_rng([seed, 6])
    return SPOILINGS[kind].apply(image, strength, rng, centre_xy or (width / 2, height / 2))


def _recorded(image: Image, rng: np.random.Generator, noise: bool = True) -> Image:
    """Sensor noise and JPEG blocks, each half the time. Both add detail that mimics sharpness."""
    if noise and rng.random() < 0.5:
        image = _bytes(image + rng.standard_normal(image.shape, np.float32) * rng.uniform(1, 4))
    return _as_jpeg(image, int(rng.integers(75, 96))) if rng.random() < 0.5 else image


def _as_jpeg(image: Image, quality: int) -> Image:
    return decode_image(encode_image(image, ".jpg", quality), "spoiled")


def _convolved(image: Image, kernel: NDArray[Any]) -> Image:
    return _bytes(cv2.filter2D(image, -1, kernel / kernel.sum()))


def _bytes(values: NDArray[Any]) -> Image:
    return values if values.dtype == np.uint8 else values.round().clip(0, 255).astype(np.uint8)
