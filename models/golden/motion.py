"""A first idea of where the board is in one picture: the keypoints that move as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of
from models.golden.geometry import Mask, polygon_mask

_MOST_KEYPOINTS = 2000
_DISTINCT = 0.8
"""Lowe's ratio: a match counts if it is this much nearer than the next best."""
_STILL_PIXELS = 1.5
_LEAST_MATCHES = 10


@dataclass(frozen=True, eq=False)
class Keypoints:
    """SIFT's keypoints of one picture."""

    places: NDArray[np.float32]
    descriptors: NDArray[Any]

    @classmethod
    def of(cls, picture: Image, mask: Mask | None = None) -> "Keypoints":
        """Find the SIFT keypoints of a thumbnail, (H, W, 3)."""
        points, descriptors = cv2.SIFT.create(_MOST_KEYPOINTS).detectAndCompute(picture, mask)
        places = np.array([point.pt for point in points], np.float32).reshape(-1, 2)
        return cls(places, descriptors)


def moving_region(picture: Image, within: Mask, others: Sequence[Keypoints]) -> Mask | None:
    """The part of `within` that lies somewhere else in the others, or None if none does."""
    own = Keypoints.of(picture, within)
    votes = np.zeros(len(own.places))
    for other in others:
        votes[_moved_together(own, other)] += 1
    if np.count_nonzero(votes) < _LEAST_MATCHES:
        return None
    # A hand or the next board moves between a few of the pictures, and the board between most.
    places = own.places[votes > np.sort(votes)[-_LEAST_MATCHES] / 3]
    apart = np.linalg.norm(places - np.median(places, axis=0), axis=1)
    near = places[apart <= 2.5 * np.median(apart)]
    return polygon_mask(cv2.convexHull(near).reshape(-1, 2), size_of(picture))


def _moved_together(own: Keypoints, other: Keypoints) -> NDArray[np.intp]:
    """The keypoints of `own` that one turn and shift carries to new places in `other`."""
    none = np.zeros(0, np.intp)
    if min(len(own.places), len(other.places)) < _LEAST_MATCHES:
        return none
    pairs = cv2.BFMatcher().knnMatch(own.descriptors, other.descriptors, 2)
    matches = [(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance < _DISTINCT * b.distance]
    ours, theirs = np.array(matches, np.intp).reshape(-1, 2).T
    moved = np.linalg.norm(own.places[ours] - other.places[theirs], axis=1) > _STILL_PIXELS
    if np.count_nonzero(moved) < _LEAST_MATCHES:
        return none
    ours, theirs = ours[moved], theirs[moved]
    pose, agree = cv2.estimateAffinePartial2D(own.places[ours], other.places[theirs])
    return ours[agree[:, 0] > 0] if pose is not None and agree.sum() >= _LEAST_MATCHES else none
