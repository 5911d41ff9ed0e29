"""From each measure's scores to one box for each unusual place."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, intersections
from models.golden.differences import LARGE_AREA, LARGE_FAULT, UNKNOWN
from models.golden.template import CELL
from models.reference.calibration import Calibration, confidence
from models.reference.comparison import STRUCTURE, Distances
from models.reference.planes import CellMap

_JOINED = np.ones((3, 3), np.uint8)
_HEIGHTS = 0.5, 0.75, 0.9, 1
_ECHO = 0.4
"""The filters ring around a fault, with peaks of up to this share of its own."""
_UNUSUAL = 1.6
"""A standardised score that few good boards reach anywhere."""
MOST_BOXES = 100


def unusual_places(
    scores: Distances, calibration: Calibration, limit: float, blur: float, most: int = MOST_BOXES
) -> Boxes:
    """Boxes in the window's pixels, worst first; if none reaches `limit`, the worst place alone.

    `scores` are from `Calibration.scores`. The features spread a fault by `blur` pixels.
    """
    peaks = calibration.peaks(scores.maps)
    least, rows = min(limit, max(peaks.values())), []
    unusual = np.zeros(scores.seen.shape, np.uint8)
    for name in (name for name, peak in peaks.items() if peak >= least):
        cells = scores.maps[name]
        # The worst cell counts in any case, however its score is rounded in an array.
        standardised = calibration.standardised(name, cells)
        failing = standardised >= min(least, standardised.max())
        unusual |= standardised >= _UNUSUAL
        for peak, patch in islice(_patches(cells, failing, scores.level(name)), most):
            box, area = _box(patch, blur if name == STRUCTURE else 0)
            rows.append((*box, standardised[patch].max(), area, peak))
    found = np.array(sorted(rows, key=lambda row: -row[4]))
    regions = cv2.connectedComponents(unusual)[1].ravel()[found[:, 6].astype(int)]
    # A fainter peak lies in no region, so it gets a number of its own.
    regions = np.where(regions, regions, -np.arange(len(regions)))
    places = _merged(found[:, :6], regions)[:most]
    large = (places[:, 4] >= limit) & (places[:, 5] >= LARGE_AREA)
    labels = [LARGE_FAULT if is_large else UNKNOWN for is_large in large]
    return Boxes.of(places[:, :4], labels, confidence(places[:, 4]))


def _patches(
    scores: CellMap, failing: NDArray[np.bool_], level: float
) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    """Each peak's flat index and cells, the worst first: its full width at half maximum.

    That is measured from `level`, and may reach well under the limit, so a missing part gets one
    box and not a speck.
    """
    left = np.where(failing & (scores >= cv2.dilate(scores, _JOINED)), scores, -1)
    while (top := left.max()) >= 0:
        index = int(left.argmax())
        peak = np.unravel_index(index, left.shape)
        # A second fault on the slope of a worse one reaches only down to the saddle between them.
        for share in _HEIGHTS:
            inside = scores >= min(top, level + share * (top - level))
            patches = cv2.connectedComponents(cv2.dilate(inside.astype(np.uint8), _JOINED))[1]
            patch = inside & (patches == patches[peak])
            if (highest := scores[patch].max()) <= top:
                yield index, patch
                left[patch] = -1
            if not top < highest < top / _ECHO:
                break
        left[peak] = -1


def _box(patch: NDArray[np.bool_], blur: float) -> tuple[NDArray[Any], float]:
    """A patch's box and area in pixels, less the blur."""
    corner, size = CELL * np.reshape(cv2.boundingRect(patch.astype(np.uint8)), (2, 2))
    inset = np.clip((size - 2 * CELL) / 2, 0, blur)
    area = patch.sum() * CELL**2 * np.prod(1 - 2 * inset / size)
    return np.hstack([corner + inset, corner + size - inset]), float(area)


def _merged(rows: NDArray[Any], regions: NDArray[Any]) -> NDArray[Any]:
    """Rows of box, peak and area, the worst first, with one row for each fault.

    Boxes are one fault if they overlap, or if their peaks lie in one of the unusual `regions`. A
    turned part has several peaks, and no one of them shows what has happened to it.
    """
    kept = rows[:0]
    for region in dict.fromkeys(regions.tolist()):
        row = _enclosing(rows[regions == region])
        if len(touching := np.flatnonzero(intersections(kept[:, :4], row[None, :4]))):
            kept[touching[0]] = _enclosing(np.vstack([kept[touching], row]))
            kept = np.delete(kept, touching[1:], axis=0)
        elif len(kept) < MOST_BOXES:
            kept = np.vstack([kept, row])
    return kept


def _enclosing(rows: NDArray[Any]) -> NDArray[Any]:
    """The box around all rows, with the peak and area of the first."""
    return np.hstack([rows[:, :2].min(axis=0), rows[:, 2:4].max(axis=0), rows[0, 4:]])
