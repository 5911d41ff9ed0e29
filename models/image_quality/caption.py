"""Recognising a frame that holds nothing but a caption."""

import cv2
import numpy as np

from boards.images import Image
from models.image_quality.sampling import grey

_LEAST_LETTERS, _MOST_LETTERS = 5, 300
_SAMPLED_SIDE = 640


def caption_reason(image: Image) -> str | None:
    """Why `image`, (H, W, 3), is a flat screen with a line or two of text, or None if it is not.

    Capture cards and recorders send such a screen in place of a picture, and cameras stamp the
    time on frames that are otherwise blank.
    """
    probe = grey(
        np.ascontiguousarray(image[:: len(image) // 32 or 1, :: image.shape[1] // 32 or 1])
    )
    background = int(np.median(probe))
    if np.mean(np.abs(probe.astype(int) - background) <= 12) < 0.85:
        return None
    step = max(1, max(image.shape[:2]) // _SAMPLED_SIDE)
    sampled = grey(np.ascontiguousarray(image[::step, ::step]))
    ink = (np.abs(sampled.astype(np.int16) - background) > 50).astype(np.uint8)
    height, width = ink.shape
    _, _, stats, centres = cv2.connectedComponentsWithStats(ink)
    marks = 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_HEIGHT] >= 4)
    left, top, wide, tall = stats[marks, :4].T
    if not _LEAST_LETTERS <= len(marks) <= _MOST_LETTERS:
        return None
    if ink.any(axis=1).mean() > 0.25 or wide.max() > 0.2 * width:
        return None
    # Letters stand side by side, at most a letter or two apart, where pads and holes are scattered.
    gaps = left[:, None] - (left + wide)
    level = np.abs((top + tall)[:, None] - (top + tall)) <= tall.max() / 3
    followed = (level & (gaps >= -1) & (gaps <= tall.max() * 0.6)).any(axis=0)
    if followed.sum() < max(_LEAST_LETTERS - 1, 0.6 * len(left)):
        return None
    if (np.abs(centres[marks, 1] / height - 0.5) < 0.25).any():
        return "the image shows only a caption: does the camera have no signal?"
    if background < 40:
        return (
            "the image is blank and dark but for a caption: is the light off or the lens covered?"
        )
    return "the image is blank but for a caption: no board is in view"
