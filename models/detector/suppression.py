"""From the many cells that call a defect to one box for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from boards.boxes import Boxes, Floats, iou

_MAX_CELLS = 20_000
_VOTING_IOU = 0.55


@dataclass(frozen=True)
class Suppression:
    """Non-maximum suppression, then box voting (Gidaris and Komodakis, 2015)."""

    iou_threshold: float
    class_agnostic: bool = True
    votes: bool = True
    max_boxes: int = 1000

    def __call__(
        self, xyxy: Floats, scores: Floats, classes: Sequence[str], thresholds: ArrayLike = 0
    ) -> Boxes:
        """Best first, from boxes (N, 4) and class scores (N, C).

        A class that reaches its threshold wins over one that scores higher and misses its own.
        """
        ranks = scores + (scores >= np.asarray(thresholds))
        order = np.argsort(-ranks.max(axis=1), kind="stable")[:_MAX_CELLS]
        xyxy, rank, rows = xyxy[order], ranks[order].max(axis=1), ranks[order].argmax(axis=1)
        best = scores[order, rows]
        xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).astype(float)
        if not self.class_agnostic and len(xyxy):
            xywh[:, 0] += rows * (np.ptp(xyxy) + 1)  # Classes set far apart cannot overlap.
        kept = np.array(cv2.dnn.NMSBoxes(xywh.tolist(), rank.tolist(), 0, self.iou_threshold), int)
        kept = kept[: self.max_boxes]
        found = _voted(xyxy[kept], xyxy, best) if self.votes else xyxy[kept]
        return Boxes.of(found, [classes[index] for index in rows[kept]], best[kept])


def _voted(kept_xyxy: Floats, xyxy: Floats, weights: Floats) -> Floats:
    for start in range(0, len(kept_xyxy), 64):
        group = kept_xyxy[start : start + 64]
        votes = (iou(group, xyxy) > _VOTING_IOU) * weights
        total = votes.sum(axis=1, keepdims=True)
        np.divide(votes @ xyxy, total, out=group, where=total > 0)
    return kept_xyxy
