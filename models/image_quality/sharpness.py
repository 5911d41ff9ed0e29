"""Focus and motion blur, read from a picture's power spectrum.

The spectrum is the mean periodogram of Hann-windowed tiles (Welch's method), less the sensor's
noise floor. Blur takes power from short wavelengths first, so a ratio of two bands measures it
whatever the exposure. Motion takes it in one direction only.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from models.image_quality.sampling import TILE

_WAVELENGTHS = (5.5, 11, 16, 24)
_DIRECTIONS = 16
_LAYOUT_ALLOWANCE = 0.75
_LEAST_POWER = 0.02
"""Keeps the logarithm finite. Rounding to 8 bits alone makes noise of four times this power."""

_FY, _FX = (
    axis.ravel() for axis in np.meshgrid(np.fft.fftfreq(TILE), np.fft.rfftfreq(TILE), indexing="ij")
)
_FREQUENCY = np.hypot(_FX, _FY).clip(1e-6)
_WINDOW = np.outer(*[np.hanning(TILE + 2)[1:-1]] * 2).astype(np.float32)


@dataclass(frozen=True)
class Sharpness:
    """How sharp a picture is, as natural logarithms of ratios of power. Blur lowers each."""

    fine: float
    """Wavelengths near 5.5 px against 16 px. A Gaussian blur of sigma 1 px takes off about 1."""
    coarse: float
    """11 px against 24 px, which still falls when noise has drowned the fine band."""
    fine_power: float
    """At 5.5 px, against one grey level squared."""
    fine_isotropy: float
    """The weakest direction against all directions, at 5.5 px."""
    middle_isotropy: float
    """That direction against all, at 11 px."""
    coarse_isotropy: float
    """That direction against all, at 24 px."""
    fine_along: float
    """5.5 px against 24 px, in that direction."""
    above_noise: float
    """Power at 24 px against the noise floor."""

    @property
    def stillness(self) -> float:
        """A measure of motion blur: about 0 for a board at rest, and negative if it moved.

        Parallel tracks make one direction weak at every wavelength, while motion weakens the
        short ones most, so the coarse isotropy is the allowance for the board's own layout.
        """
        return self.fine_isotropy - _LAYOUT_ALLOWANCE * self.coarse_isotropy

    @property
    def middle_stillness(self) -> float:
        """`stillness` at 11 px."""
        return self.middle_isotropy - _LAYOUT_ALLOWANCE * self.coarse_isotropy


def sharpness_of(tiles: NDArray[np.float32]) -> Sharpness:
    """Measure the sharpness of grey `tiles`, (N, 64, 64)."""
    levels = np.tensordot(tiles, _WINDOW / _WINDOW.sum())[:, None, None]
    squares = np.zeros((TILE, TILE, 2), np.float32)
    for tile in (tiles - levels) * _WINDOW:
        cv2.accumulateSquare(cv2.dft(tile, flags=cv2.DFT_COMPLEX_OUTPUT), squares)
    halves = (squares[..., 0] + squares[..., 1])[:, : TILE // 2 + 1] / len(tiles)
    power = halves.ravel() / (_WINDOW**2).sum()
    noise = float(np.median(power[_FREQUENCY > 0.45]))
    bands = np.log(np.maximum(_FILTERS @ power - noise, 0) + _LEAST_POWER)
    overall, by_direction = bands[:, 0], bands[:, 1:]
    weakest = by_direction[:, by_direction[:2].sum(axis=0).argmin()]
    isotropy = weakest - overall
    return Sharpness(
        fine=float(overall[0] - overall[2]),
        coarse=float(overall[1] - overall[3]),
        fine_power=float(overall[0]),
        fine_isotropy=float(isotropy[0]),
        middle_isotropy=float(isotropy[1]),
        coarse_isotropy=float(isotropy[3]),
        fine_along=float(weakest[0] - weakest[3]),
        above_noise=float(overall[3] - np.log(noise + _LEAST_POWER)),
    )


def _filters() -> NDArray[np.float32]:
    """Log-Gabor weights, (wavelength, 1 + direction, frequency). The first takes all directions."""
    rings = np.exp(-4 * np.log2(np.outer(_WAVELENGTHS, _FREQUENCY)) ** 2)
    rings[:, _FX == 0] /= 2  # Half a spectrum holds this column twice and the others once.
    angles = np.arange(_DIRECTIONS)[:, None] * np.pi / _DIRECTIONS
    wedges = np.vstack([np.ones_like(_FX), np.cos(np.arctan2(_FY, _FX) - angles) ** 8])
    weights = rings[:, None] * wedges
    return (weights / weights.sum(axis=2, keepdims=True)).astype(np.float32)


_FILTERS = _filters()
