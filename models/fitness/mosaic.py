"""Recognising a colour sensor's raw Bayer mosaic."""

import cv2
import numpy as np

from boards.images import Image
from models.fitness.errors import UnfitPicture

_PATCH = 32
_PATCHES_A_SIDE = 12
_LEAST_AMPLITUDE = 1.0
_LEAST_PROMINENCE = 4


def check_mosaic(image: Image) -> None:
    """Raise `UnfitPicture` if `image`, (H, W, 3), has not been demosaiced.

    A mosaic modulates the board's colour onto the Nyquist frequency.
    Resampling removes that carrier, so pass the picture at the sensor's own size.
    """
    if min(image.shape[:2]) < _PATCH:
        return
    rows, columns = (_patch_indices(side) for side in image.shape[:2])
    sampled = cv2.cvtColor(image[rows[:, None], columns], cv2.COLOR_BGR2GRAY)
    patches = sampled.reshape(-1, _PATCH, len(columns) // _PATCH, _PATCH).swapaxes(1, 2)
    patches = patches.reshape(-1, _PATCH, _PATCH).astype(np.float32)
    window = np.hanning(_PATCH).astype(np.float32)
    waves = np.exp(2j * np.pi * np.outer(np.arange(_PATCH), [0, 0.5, 0.375])).astype(np.complex64)
    waves *= (window / window.sum())[:, None]
    amplitude = np.abs(waves.T @ patches @ waves)
    # Green against red and blue makes a checkerboard. Red against blue makes stripes both ways,
    # where a monochrome sensor's row noise or interlacing makes them one way only.
    carrier, beside = (
        np.maximum(amplitude[:, k, k], np.minimum(amplitude[:, 0, k], amplitude[:, k, 0]))
        for k in (1, 2)
    )
    if np.mean(carrier > np.maximum(_LEAST_AMPLITUDE, _LEAST_PROMINENCE * beside)) > 0.15:
        raise UnfitPicture(
            "the image is an undecoded Bayer mosaic: set the camera to a colour pixel format"
        )


def _patch_indices(side: int) -> np.ndarray:
    starts = np.linspace(0, side - _PATCH, min(_PATCHES_A_SIDE, side // _PATCH)).astype(int)
    return (starts[:, None] + np.arange(_PATCH)).ravel()
