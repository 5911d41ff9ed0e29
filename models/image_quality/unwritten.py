"""Recognising the part of a frame that was never written."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image
from models.image_quality.sampling import at_crossings, grey

_LEAST_SHARE = 0.04
_SAMPLES = 256
_JPEG_BLOCK = 16


def unwritten_share(image: Image) -> float:
    """The share of `image`, (H, W, 3), in a band of one exact colour that cuts the scene off.

    A file that is still being copied, or a frame that lost packets, has such a band right across
    it. A plain background around a board does not cut anything off, and neither do bars on two
    opposite sides, so they count as nothing.
    """
    return max(_band_share(image), _band_share(image.swapaxes(0, 1)))


def _band_share(image: Image) -> float:
    """For bands of whole rows."""
    height, width = image.shape[:2]
    rows, columns = (np.linspace(0, n - 1, min(n, _SAMPLES)).astype(int) for n in (height, width))
    lines = grey(at_crossings(image, rows, columns[::4]))
    levels = lines[:, 0].astype(int)
    flat = np.ptp(lines, axis=1) <= 1
    if flat.mean() < _LEAST_SHARE:
        return 0.0
    labels = np.cumsum(np.r_[True, ~flat[1:] | ~flat[:-1] | (np.abs(np.diff(levels)) > 1)])
    _, firsts, lengths = np.unique(labels, return_index=True, return_counts=True)
    wide = lengths >= _LEAST_SHARE * len(rows)
    for first, length in zip(firsts[wide], lengths[wide], strict=True):
        last, level = first + length - 1, int(levels[first])
        if first == 0 or last == len(rows) - 1:
            opposite = np.s_[-(length // 4 + 1) :] if first == 0 else np.s_[: length // 4 + 1]
            if (flat[opposite] & (np.abs(levels[opposite] - level) <= 1)).all():
                continue
        reach = height // len(rows) + 2 * _JPEG_BLOCK
        above = image[max(0, rows[first] - reach) : rows[first] + 1][::-1]
        below = image[rows[last] : rows[last] + reach + 1]
        sides = [side for side in (above, below) if len(side) > 1]
        if sides and all(_cut_off(side, level) for side in sides):
            return float(length / len(rows))
    return 0.0


def _cut_off(rows: Image, level: int) -> bool:
    """Whether a scene starts abruptly in `rows`, which lead away from a band of this `level`."""
    step = max(1, rows.shape[1] // 1024)
    pixels = np.ascontiguousarray(rows[:, ::step])
    difference = cv2.absdiff(pixels, np.broadcast_to(pixels[0, 0], pixels.shape).copy()).max(axis=2)
    if _is_two_level(grey(pixels)) and not 20 < level < 235:
        # Scans are padded out with white, while memory that was never written is black.
        return level <= 20 and _tracks_end_together(difference > 128)
    shares = (difference > 6).mean(axis=1)
    return bool(shares.max() > 0.85 and np.ptp(pixels[-1], axis=0).max() > 12)


def _is_two_level(pixels: NDArray[Any]) -> bool:
    return bool(np.mean((pixels < 40) | (pixels > 215)) > 0.9 and pixels.max() > 215)


def _tracks_end_together(scene: NDArray[np.bool_]) -> bool:
    """In a binarised scan the band has a colour of the scene, and only the cut gives it away."""
    start = int(scene.any(axis=1).argmax())
    edge, beyond = scene[start], scene[start : start + 2].any(axis=0)
    ends = np.count_nonzero(np.diff(edge.astype(np.int8), prepend=0) > 0)
    return bool(ends >= 3 and edge.sum() > 0.8 * beyond.sum())
