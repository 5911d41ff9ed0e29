"""Lighting the golden board as the frame is lit."""

import cv2
import numpy as np

from boards.images import Image, size_of

_GRID = 40
_MAX_SHADOW_GAIN = 1.2
_MAX_LIGHTING_DIFFERENCE = 110.0


def match_lighting(golden: Image, frame: Image, mask: Image | None = None) -> Image:
    """Apply a smooth gain to each channel of an aligned golden board.

    The gain is a robust quadratic in position, with at most a fifth more or less for local
    shadows, so that it cannot explain away a broken corner. With a `mask` (H, W), only the pixels
    where it is non-zero say what the light is.
    """
    ours, theirs = (i.reshape(-1, 3).astype(float) for i in _thumbnails(golden, frame, mask))
    y, x = (axis.ravel() for axis in np.mgrid[-1 : 1 : _GRID * 1j, -1 : 1 : _GRID * 1j])
    terms = np.column_stack([np.ones_like(x), x, y, x * y, x * x, y * y])
    ratios = (theirs + 4) / (ours + 4)
    if mask is not None and (shown := ours.any(axis=1)).any():
        ratios = ratios[shown]
    gains = np.tile(np.median(ratios, axis=0), (len(x), 1))
    for tolerance in (14, 7, 4):
        trust = 1 / (1 + (np.abs(ours * gains - theirs).max(axis=1) / tolerance) ** 4)
        for channel in range(3):
            design = terms * ours[:, channel, None]
            weighted = design.T * trust
            # The ridge holds a nearly black channel at a gain of one.
            excess = theirs[:, channel] - ours[:, channel]
            fit = np.linalg.solve(weighted @ design + 300 * np.eye(6), weighted @ excess)
            gains[:, channel] = 1 + terms @ fit
    shadows = (theirs.sum(axis=1) + 12) / ((ours * gains).sum(axis=1) + 12)
    # The median follows a shadow and passes over a defect.
    shadows = cv2.medianBlur(shadows.reshape(_GRID, _GRID).astype(np.float32), 5)
    gains *= cv2.blur(shadows.clip(1 / _MAX_SHADOW_GAIN, _MAX_SHADOW_GAIN), (3, 3)).reshape(-1, 1)
    field = (gains.clip(0.5, 1.99) * 128).round().astype(np.uint8).reshape(_GRID, _GRID, 3)
    lit = cv2.multiply(golden, cv2.resize(field, size_of(golden)), scale=1 / 128)
    return np.asarray(lit, np.uint8)


def _thumbnails(golden: Image, frame: Image, mask: Image | None) -> list[np.ndarray]:
    """Without the pixels that differ starkly: slightly wider traces are not a shadow."""
    side = _GRID * 8
    pair = [cv2.resize(i, (side, side), interpolation=cv2.INTER_NEAREST) for i in (golden, frame)]
    alike = cv2.inRange(cv2.absdiff(*pair), np.zeros(3), np.full(3, _MAX_LIGHTING_DIFFERENCE))
    if mask is not None:
        alike[cv2.resize(mask, (side, side), interpolation=cv2.INTER_NEAREST) == 0] = 0
    kept = (cv2.bitwise_and(image, image, mask=alike) for image in pair)
    return [cv2.resize(image, (_GRID, _GRID), interpolation=cv2.INTER_AREA) for image in kept]
