"""Poses from points that were followed into a frame, of which many are wrong or on tall parts."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from models.golden.geometry import Homography, homography_of, projected, quantile, shift

LEAST_POINTS = 8
_INLIER_PIXELS, _BOWED_PIXELS, _FLAT = 0.8, 6, 0.35
"""Where less than this share of the points lies in one plane, the pose is a compromise."""
_TOLERANCES = 8, 4, 2, 1.5, 1, 1, 1
"""In pixels, for each round of `fine_fit`."""
_SCATTER = 2.5
"""The tolerance stays this many times the miss of the nearest `_FLAT` of the points. Where every
part stands a little differently, a tighter one would follow a few of them."""
_RIDGE = np.diag([1e-6] * 6 + [1e-3] * 2)


def rough_fit(start: NDArray[Any], moved: NDArray[Any]) -> Homography | None:
    """The affine move that most of the (N, 2) points agree on, by RANSAC. None if too few do."""
    fit, agree = cv2.estimateAffine2D(start, moved, None, cv2.RANSAC, _INLIER_PIXELS, 300)
    if fit is None or agree.sum() < LEAST_POINTS:
        return None
    if agree.mean() < _FLAT:
        fit = cv2.estimateAffine2D(start, moved, None, cv2.RANSAC, _BOWED_PIXELS, 300)[0]
    return homography_of(fit)


def fine_fit(start: NDArray[Any], moved: NDArray[Any]) -> Homography:
    """The homography for (N, 2) points that have moved by only a few pixels.

    It is reweighted least squares, with Geman and McClure's weights and a shrinking tolerance.
    RANSAC would settle on other points in each picture of a board with tall parts, and the pose
    would jitter by a pixel or two.
    """
    unit = max(start.std(axis=0).max(), 1)
    to_units = np.diag([1 / unit, 1 / unit, 1]) @ shift(*-start.mean(axis=0))
    (x, y), (u, v) = projected(start, to_units).T, projected(moved, to_units).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    # How each of the homography's eight free numbers moves each point, across and down.
    across = x, y, one, zero, zero, zero, -x * u, -y * u
    down = zero, zero, zero, x, y, one, -x * v, -y * v
    terms, moves, change = np.hstack([across, down]), np.hstack([u - x, v - y]), np.zeros(8)
    for tolerance in _TOLERANCES:
        misses = np.square(change @ terms - moves).reshape(2, -1).sum(axis=0)
        allowed = max((tolerance / unit) ** 2, _SCATTER**2 * quantile(misses, _FLAT))
        weighted = terms * np.tile((1 + misses / allowed) ** -2, 2)
        change = np.linalg.solve(weighted @ terms.T + _RIDGE, weighted @ moves)
    return np.linalg.inv(to_units) @ (np.eye(3) + np.append(change, 0).reshape(3, 3)) @ to_units
