"""The factor that brings a product's defects to the size that models are built for."""

import numpy as np
from numpy.typing import ArrayLike

DEFECT_PIXELS = 32
_STEPS = np.array([0.125, 0.18, 0.25, 0.35, 0.5, 0.7, 1, 1.5, 2, 3, 4])


def suggest_scale(defect_sizes_px: ArrayLike) -> float:
    """The working scale for defects whose boxes have these sides.

    Round factors win, as they decode fastest and blur least.
    """
    sizes = np.asarray(defect_sizes_px, float)
    sizes = sizes[sizes > 0]
    if not sizes.size:
        return 1.0
    return nearest_scale(DEFECT_PIXELS / float(np.median(sizes)), round_bonus=0.25)


def nearest_scale(wanted: float, round_bonus: float = 0) -> float:
    """One of the usual factors. A power of two wins from `round_bonus` further, in logarithms."""
    power_of_two = np.log2(_STEPS) % 1 == 0
    return float(_STEPS[np.argmin(np.abs(np.log(_STEPS / wanted)) - round_bonus * power_of_two)])
