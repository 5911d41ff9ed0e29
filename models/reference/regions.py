"""From maps of standardised scores to one box for each unusual place."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from boards.boxes import Boxes, intersections
from models.golden.differences import UNKNOWN
from models.reference.calibration import confidence
from models.reference.envelope import CELL, FINE_PLANES, CellMap

_SHARPEST_FIRST = (
    FINE_PLANES,
    ("texture",),
    ("shade",),
    ("structure",),
)
_JOINED = np.ones((3, 3), np.uint8)
_MOST_BOXES = 100


def unusual_places(maps: Mapping[str, CellMap], limit: float) -> Boxes:
    """Boxes in the maps' pixels, worst first; if none reaches `limit`, the worst place alone.

    Wide measures blur a fault, so where a sharper one has found it they add only their score.
    """
    limit = min(limit, max(float(cells.max()) for cells in maps.values()))
    xyxy, peaks = np.zeros((0, 4), np.float32), np.zeros(0, np.float32)
    for names in _SHARPEST_FIRST:
        found, found_peaks = _patches(np.maximum.reduce([maps[name] for name in names]), limit)
        touching = intersections(found, xyxy) > 0
        for row, peak in zip(touching, found_peaks, strict=True):
            if row.any():
                strongest = np.where(row, peaks, -np.inf).argmax()
                peaks[strongest] = max(peaks[strongest], peak)
        new = ~touching.any(axis=1)
        xyxy, peaks = np.vstack([xyxy, found[new]]), np.concatenate([peaks, found_peaks[new]])
    order = np.argsort(-peaks)[:_MOST_BOXES]
    return Boxes.of(xyxy[order], [UNKNOWN] * len(order), confidence(peaks[order]))


def _patches(cells: CellMap, limit: float) -> tuple[Any, Any]:
    # A patch takes in the nearly unusual cells around it, so that a faint line stays one fault.
    near = cells >= limit - 0.5
    count, patches = cv2.connectedComponents(cv2.dilate(near.astype(np.uint8), _JOINED))
    y, x = np.nonzero(near)
    owners, peaks = patches[y, x].astype(int), np.full(count, -np.inf, np.float32)
    np.maximum.at(peaks, owners, cells[y, x])
    low, high = np.full((count, 2), np.inf), np.zeros((count, 2))
    np.minimum.at(low, owners, np.column_stack([x, y]))
    np.maximum.at(high, owners, np.column_stack([x, y]) + 1)
    kept = peaks >= limit
    return (np.hstack([low, high])[kept] * CELL).astype(np.float32), peaks[kept]
