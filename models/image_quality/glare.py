"""Telling a lamp's reflection from the white things on a board."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

WHITE = 240
_PALE = 175
_PATCHES_TRIED = 3
_LEAST_SHARE = 0.002
_MIDDLING_SHARE = 0.015
_LARGE_SHARE = 0.04
_VAST_SHARE = 0.1


def glare_share(darkest: NDArray[Any], inside: NDArray[np.bool_], coloured: bool) -> float:
    """The share of the area `inside` that the largest reflection turns white.

    `darkest`, (H, W), is each pixel's darkest channel. Silkscreen, connectors and labels are white
    too, but they end at a sharp edge, where a reflection fades out. Glints on solder and bright
    parts of a grey surface also fade, but their outline is ragged.
    """
    white, area = ((darkest >= WHITE) & inside).astype(np.uint8), np.count_nonzero(inside)
    cores = cv2.morphologyEx(white, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    outlines = cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:_PATCHES_TRIED]:
        patch = cv2.drawContours(np.zeros_like(white), [outline], 0, 1, cv2.FILLED)
        if (share := np.count_nonzero(cores[patch > 0]) / area) < _LEAST_SHARE:
            continue
        surface = inside & (patch == 0)
        if 2 * np.count_nonzero(surface & (darkest > _PALE)) >= np.count_nonzero(surface):
            break  # On a white board a reflection cannot be told from the board.
        solidity = cv2.contourArea(outline) / cv2.contourArea(cv2.convexHull(outline))
        whole = not (patch[[0, -1]].any() or patch[:, [0, -1]].any())
        if share > _VAST_SHARE and coloured and whole:  # Too large for a label, whatever its edge.
            reflection = True
        elif share > _LARGE_SHARE:
            reflection = (coloured or solidity > 0.88) and _fades(
                _rings(darkest, patch), 12 if coloured else 20
            )
        else:
            # Pads under a reflection's rim clip early, and make its outline less convex.
            convex = solidity > (0.8 if coloured and share > _MIDDLING_SHARE else 0.93)
            reflection = convex and _fades(rings := _rings(darkest, patch), 25) and _veiled(rings)
        if reflection:
            return float(share)
    return 0.0


def pale_share(darkest: NDArray[Any], inside: NDArray[np.bool_]) -> float:
    """The share of the area `inside` in the largest pale patch, such as a white connector."""
    pale = ((darkest > _PALE) & inside).astype(np.uint8)
    cores = cv2.morphologyEx(pale, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    areas = np.bincount(cv2.connectedComponents(cores)[1][cores > 0])
    return float(areas.max(initial=0) / np.count_nonzero(inside))


def _rings(darkest: NDArray[Any], patch: NDArray[Any]) -> list[NDArray[Any]]:
    """The levels in three rings around `patch`, from the inside out. Empty for a thin strip."""
    left, top, width, height = cv2.boundingRect(patch)
    reach = min(width, height) // 2 + 8  # further than the third ring
    near = np.s_[
        max(top - reach, 0) : top + height + reach, max(left - reach, 0) : left + width + reach
    ]
    darkest, patch = darkest[near], patch[near]
    radius = float(cv2.distanceTransform(patch, cv2.DIST_L2, 3).max())
    if 20 * radius**2 < np.count_nonzero(patch):  # so thin a patch is a rail or a margin
        return []
    ring = np.ceil(cv2.distanceTransform(1 - patch, cv2.DIST_L2, 3) / max(1.5, 0.15 * radius))
    rings = [darkest[ring == number] for number in (1, 2, 3)]
    return rings if all(map(len, rings)) else []


def _fades(rings: list[NDArray[Any]], step: float) -> bool:
    """Whether the level falls evenly from a pale first ring, by `step` or more to each ring."""
    if not rings:
        return False
    near, middle, far = (float(np.median(ring)) for ring in rings)
    return near > _PALE and step < near - middle < 2.2 * (middle - far) and step < middle - far


def _veiled(rings: list[NDArray[Any]]) -> bool:
    """Whether even the darkest places nearby are lifted, as they are not around a plated hole."""
    return bool(np.percentile(rings[0], 10) > 130 and np.percentile(rings[1], 10) > 70)
