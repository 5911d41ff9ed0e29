"""Groups crops by how their fault looks: its colour against the good board, its size and shape."""

import cv2
import numpy as np
from numpy.typing import NDArray

from agent.labelling.crops import SIDE
from boards.images import Image

_BOX = np.s_[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4]
_SHIFT = np.ones((5, 5), np.uint8)
_APART = 1.6
"""Groups are this far apart on average, in the units of `appearance`."""


def appearance(crop: Image, good: Image | None, box_side: float) -> NDArray[np.float64]:
    """A few numbers, scaled so that a difference of 1 is about as much as the eye notices.

    `good` is the same place on a good board. Without it, the crop's usual colour stands in.
    """
    lab = cv2.cvtColor(crop, cv2.COLOR_BGR2Lab).astype(np.float32)
    if good is None:
        change = lab - np.median(lab, axis=(0, 1))
    else:
        usual = cv2.cvtColor(good, cv2.COLOR_BGR2Lab).astype(np.float32)
        usual += np.median(lab - usual, axis=(0, 1))
        # What a shift of two pixels explains is no part of the fault.
        change = lab - lab.clip(cv2.erode(usual, _SHIFT), cv2.dilate(usual, _SHIFT))
    change = change[_BOX]
    strength = np.linalg.norm(change, axis=2)
    weights = np.where(strength >= 0.4 * strength.max(), strength, 0) + 1e-6
    colour = np.average(change, axis=(0, 1), weights=weights)
    places = np.indices(weights.shape).reshape(2, -1)
    across, along = np.linalg.eigvalsh(np.cov(places, aweights=weights.ravel())) + 1
    return np.array(
        [
            *(1.5 * colour / (np.linalg.norm(colour) + 1)),
            np.log1p(np.linalg.norm(colour)),
            0.3 * np.log(along / across),
            0.4 * np.log((weights > 1e-3).sum() * (box_side / SIDE) ** 2 + 1),
        ]
    )


def grouped(appearances: NDArray[np.float64]) -> list[list[int]]:
    """Indices by group, the largest first. Within one, like lies next to like.

    This is agglomerative clustering with average linkage.
    """
    if len(appearances) < 2:
        return [[0]] * len(appearances)
    from scipy.cluster import hierarchy  # only a station on which the gallery is used loads it

    tree = hierarchy.linkage(appearances, "average", optimal_ordering=True)
    group_of = hierarchy.fcluster(tree, _APART, "distance")
    groups: dict[int, list[int]] = {}
    for index in hierarchy.leaves_list(tree).tolist():
        groups.setdefault(group_of[index], []).append(index)
    return sorted(groups.values(), key=len, reverse=True)
