"""Recognising a colour sensor's raw Bayer mosaic."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from boards.images import Image
from models.image_quality.errors import UnfitPicture
from models.image_quality.sampling import grey

_PATCH = 32
_PATCHES_A_SIDE = 10
_LEAST_AMPLITUDE = 1.0
_LEAST_PROMINENCE = 4
_OTHERS = np.arange(2, 6)
_WAVES = (
    np.exp(2j * np.pi * np.outer(np.arange(_PATCH), [0, 1 / 2, 3 / 8, 1 / 3, 1 / 4, 1 / 6]))
    * (np.hanning(_PATCH) / np.hanning(_PATCH).sum())[:, None]
).astype(np.complex64)
"""Windowed Fourier terms, (pixel, 6): the mean, the Nyquist frequency, one beside it, and lower
harmonics of patterns that have one at the Nyquist frequency."""


def check_mosaic(image: Image) -> None:
    """Raise `UnfitPicture` if `image`, (H, W, 3), has not been demosaiced.

    A mosaic modulates the board's colour onto the Nyquist frequency.
    Resampling removes that carrier, so pass the picture at the sensor's own size.
    """
    if min(image.shape[:2]) < _PATCH:
        return
    tops, lefts = (_patch_starts(side) for side in image.shape[:2])
    patches = sliding_window_view(image, (_PATCH, _PATCH, 3))[np.ix_(tops, lefts)]
    levels = grey(patches.reshape(1, -1, 3))
    # The real and imaginary parts of the waves, side by side, keep this product a real one.
    along_x = (levels.reshape(-1, _PATCH).astype("f") @ _WAVES.view("f")).view(np.complex64)
    spectra = _WAVES.T @ along_x.reshape(len(tops) * len(lefts), _PATCH, -1)
    # Green against red and blue makes a checkerboard. Red against blue makes stripes both ways,
    # where a monochrome sensor's row noise or interlacing makes them one way only.
    checkerboard, across, down = (
        _coherent(spectra[:, y, x].real, np.abs(spectra[:, y * _OTHERS, x * _OTHERS]))
        for y, x in ((1, 1), (0, 1), (1, 0))
    )
    if checkerboard or (across and down):
        raise UnfitPicture(
            "the image is an undecoded Bayer mosaic: set the camera to a colour pixel format"
        )


def _coherent(carrier: NDArray[Any], others: NDArray[Any]) -> bool:
    """Whether many patches have the carrier in one phase, well above the frequency beside it.

    Sharp edges reach the Nyquist frequency too, but in either phase. A hatched copper pour
    reaches it in one phase, but with stronger harmonics below it.
    """
    rival = np.maximum(_LEAST_PROMINENCE * others[:, 0], others.max(axis=1))
    clear = np.abs(carrier) > np.maximum(_LEAST_AMPLITUDE, rival)
    return bool(abs(np.sign(carrier[clear]).sum()) > max(5, 0.15 * len(carrier)))


def _patch_starts(side: int) -> list[int]:
    """Even pixels, so that all patches see the mosaic in the same phase."""
    starts = np.linspace(0, side - _PATCH, min(_PATCHES_A_SIDE, side // _PATCH))
    return [int(start) // 2 * 2 for start in starts]
