"""Lighting the golden board as the frame is lit."""

import cv2
import numpy as np

from boards.images import Image, size_of

_GRID = 40


def relit(golden: Image, frame: Image) -> Image:
    """Apply a smooth gain to each channel of an aligned golden board.

    The gain is only quadratic in position and fitted robustly, so that it cannot explain away a
    broken corner as a shadow.
    """
    ours, theirs = (_thumbnail(image).reshape(-1, 3).astype(float) for image in (golden, frame))
    y, x = (axis.ravel() for axis in np.mgrid[-1 : 1 : _GRID * 1j, -1 : 1 : _GRID * 1j])
    terms = np.column_stack([np.ones_like(x), x, y, x * y, x * x, y * y])
    gains = np.tile(np.median((theirs + 4) / (ours + 4), axis=0), (len(x), 1))
    for tolerance in (14, 7, 4):
        trust = 1 / (1 + (np.abs(ours * gains - theirs).max(axis=1) / tolerance) ** 4)
        for channel in range(3):
            design = terms * ours[:, channel, None]
            weighted = design.T * trust
            # The ridge holds a nearly black channel at a gain of one.
            excess = theirs[:, channel] - ours[:, channel]
            fit = np.linalg.solve(weighted @ design + 300 * np.eye(6), weighted @ excess)
            gains[:, channel] = 1 + terms @ fit
    field = (gains.clip(0.5, 1.99) * 128).round().astype(np.uint8).reshape(_GRID, _GRID, 3)
    lit = cv2.multiply(golden, cv2.resize(field, size_of(golden)), scale=1 / 128)
    return np.asarray(lit, np.uint8)


def _thumbnail(image: Image) -> Image:
    sampled = cv2.resize(image, (_GRID * 8, _GRID * 8), interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.resize(sampled, (_GRID, _GRID), interpolation=cv2.INTER_AREA), np.uint8)
