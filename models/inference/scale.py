"""The factor that brings a product's defects to the size that models are built for."""

import numpy as np
from numpy.typing import ArrayLike

DEFECT_PIXELS = 32
_STEPS = np.array([0.125, 0.18, 0.25, 0.35, 0.5, 0.7, 1, 1.5, 2, 3, 4])


def suggest_scale(defect_sizes_px: ArrayLike) -> float:
    """From defects' box sides. Round factors win, as they decode fastest and blur least."""
    sizes = np.asarray(defect_sizes_px, float)
    sizes = sizes[sizes > 0]
    if not sizes.size:
        return 1.0
    distance = np.abs(np.log(_STEPS * np.median(sizes) / DEFECT_PIXELS))
    power_of_two = np.log2(_STEPS) % 1 == 0
    return float(_STEPS[np.argmin(distance - 0.25 * power_of_two)])
