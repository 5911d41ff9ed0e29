"""Critical zones: places that are judged more strictly, and never more loosely than at first."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from models.reference.calibration import DEFAULT_FALSE_REJECTS, Calibration, limit
from models.reference.planes import PLANES

STRICTER = 1.5
"""How far a critical zone's limits are lowered, in standard deviations of a good board's worst
place. That place seldom lies in a small zone, so few more good boards fail."""


def critical_limits(calibration: Calibration) -> dict[str, float]:
    """For each measure, the logarithm of the distance that fails a board in a critical zone.

    They are those of the default sensitivity, and can be compared between a product's references.
    """
    limits, steps = {}, np.arange(20.0)
    for name, centre in calibration.centres.items():
        spread = calibration.spreads[name]
        standardised = calibration.standardised(name, np.exp(centre + steps * spread))
        spreads = float(np.interp(limit(DEFAULT_FALSE_REJECTS), standardised, steps))
        # Pixels are scored against the board's own level, as a share of the good boards' level.
        level = calibration.levels.get(name, 1) if name in PLANES else 1
        limits[name] = centre + (spreads - STRICTER) * spread - math.log(level)
    return limits


def with_critical_zones(
    calibration: Calibration,
    shape: tuple[int, ...],
    zones: ArrayLike,
    first_limits: Sequence[Mapping[str, float]],
) -> Calibration:
    """A copy with lower limits in `zones`, which are (N, 4) xyxy in the cells of a map of `shape`.

    `first_limits` has each zone's `critical_limits` from when it was marked, or is empty. A limit
    that has risen since, as more varied boards were taught, is brought back down to that.
    """
    tolerances, now = {}, critical_limits(calibration) if any(first_limits) else {}
    for name, spread in calibration.spreads.items():
        lowered = np.zeros(shape, np.float32)
        for number, (left, top, right, bottom) in enumerate(np.clip(zones, 0, None)):
            first = first_limits[number] if first_limits else {}
            risen = max(now[name] - first[name], 0) if name in first else 0
            cells = lowered[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
            np.maximum(cells, STRICTER * spread + risen, out=cells)
        tolerances[name] = calibration.tolerances.get(name, 1) * np.exp(-lowered)
    return replace(calibration, tolerances=tolerances)
