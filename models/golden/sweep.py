"""Rough poses of a board anywhere in a frame and at any angle, by correlating thumbnails."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, scaled_size, size_of
from models.golden.geometry import Homography, Mask, homography_of, shift
from models.parallel import bands, parallel_map

_BOARD_SIDE = 40
"""The board is shrunk to the area of a square with this side."""
_MOST_PIXELS = 200_000
_ANGLES = np.arange(0, 360, 7.5)
_SAME_ANGLE = 3
"""In steps of `_ANGLES`. Peaks this close in angle, and close in place, are one board."""
_MOST_GUESSES = 8
_BAND_VALUES = 80_000
"""So many are correlated together, as they fit a core's cache."""
_FINEST = 0.35
"""In cycles a pixel. Thumbnails are blurred, and hold next to nothing finer."""
_FLAT = 0.03
"""Contrast below this is noise, and is not raised to that of the rest."""


@dataclass(frozen=True, eq=False)
class Guess:
    """A pose that is right to a few percent of the board's size, if the board is there at all."""

    pose: Homography
    strength: float
    """About 1 for the golden board itself, and in proportion to how much of a board is in view."""


class Sweep:
    """Searches grey pictures for a board in every pose. `mask` marks it in `template`."""

    def __init__(self, template: Image, mask: Mask) -> None:
        left, top, width, height = cv2.boundingRect(mask)
        area = np.prod(size_of(template))
        self._factor = min(1, _BOARD_SIDE / np.sqrt(width * height), np.sqrt(_MOST_PIXELS / area))
        self._centre_xy = left + (width - 1) / 2, top + (height - 1) / 2
        self._radius = np.hypot(width, height) / 2 * self._factor
        shapes, self._to_thumbnail = self._shapes(template)
        inside = cv2.resize(mask.astype("f"), size_of(shapes), interpolation=cv2.INTER_AREA)
        self._board = shapes * inside / max(float((shapes**2 * inside).sum()), 1e-6)
        self._spectra = lru_cache(maxsize=3)(self._turned_spectra)

    def guesses(self, frame: Image, share: float, size: float = 1) -> list[Guess]:
        """The strongest guess, and then those that have this share of its strength.

        They are for a board that looks `size` times as large as the golden one.
        """
        from scipy import fft  # slow to import, and a board alone is never searched for

        shapes, to_thumbnail = self._shapes(frame, size)
        height, width = shapes.shape
        # The correlation wraps around the picture's edges. That only adds noise to what is known
        # of a board that they cut off, so padding is needed only to hold the turned board.
        across = 2 * int(self._radius) + 2
        padded = tuple(fft.next_fast_len(max(side, across), True) for side in shapes.shape)
        boards = self._spectra(padded)
        spectrum = fft.rfft2(shapes, padded)[:, : boards.shape[2]]
        fits = np.empty((len(_ANGLES), height, width), np.float32)

        def correlate(turns: slice) -> None:
            rows = fft.ifft(spectrum * boards[turns], axis=1, overwrite_x=True)[:, :height]
            fits[turns] = fft.irfft(rows, padded[1])[..., :width]

        parallel_map(correlate, bands(len(_ANGLES), max(1, _BAND_VALUES // shapes.size)))
        near = _BOARD_SIDE // 6
        found: list[Guess] = []
        for _ in range(_MOST_GUESSES):
            turn, y, x = map(int, np.unravel_index(fits.argmax(), fits.shape))
            if found and fits[turn, y, x] < share * found[0].strength:
                break
            pose = np.linalg.inv(to_thumbnail) @ shift(x, y) @ self._turned(turn)
            found.append(Guess(pose @ self._to_thumbnail, float(fits[turn, y, x])))
            turns = np.arange(turn - _SAME_ANGLE, turn + _SAME_ANGLE + 1) % len(_ANGLES)
            fits[turns, max(y - near, 0) : y + near + 1, max(x - near, 0) : x + near + 1] = -1
        return found

    def _turned(self, turn: int) -> Homography:
        """From the golden board's thumbnail to the board turned about its centre, at the origin."""
        x, y, _ = self._to_thumbnail @ (*self._centre_xy, 1)
        return homography_of(cv2.getRotationMatrix2D((0, 0), _ANGLES[turn], 1)) @ shift(-x, -y)

    def _turned_spectra(self, padded: tuple[int, int]) -> NDArray[np.complex64]:
        from scipy import fft

        height, width = padded
        middle = shift(width // 2, height // 2)
        boards = [
            cv2.warpPerspective(self._board, middle @ self._turned(turn), (width, height))
            for turn in range(len(_ANGLES))
        ]
        spectra = fft.rfft2(fft.ifftshift(boards, axes=(1, 2)))[..., : round(_FINEST * width)]
        return np.ascontiguousarray(spectra.conj(), np.complex64)

    def _shapes(self, grey: Image, size: float = 1) -> tuple[NDArray[Any], Homography]:
        """A thumbnail with even contrast, so that bright rails do not outshine the board."""
        size_wh = scaled_size(size_of(grey), self._factor / size)
        small = cv2.resize(grey, size_wh, interpolation=cv2.INTER_AREA).astype("f")
        levels = np.log(small + 30)
        band = cv2.GaussianBlur(levels, (0, 0), 0.7) - cv2.GaussianBlur(levels, (0, 0), 2.5)
        shapes = band / np.sqrt(cv2.GaussianBlur(band**2, (0, 0), 3) + _FLAT**2)
        x, y = np.divide(size_wh, size_of(grey))
        return shapes, shift(-0.5, -0.5) @ np.diag([x, y, 1]) @ shift(0.5, 0.5)
