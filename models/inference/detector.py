"""From a board at working scale to one box for each defect."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from boards.boxes import Boxes, Floats, iou
from boards.images import Image, size_of
from models.errors import ModelError
from models.inference.runtimes import Runtime
from models.inference.tiling import Window, tiles

COARSE = 4
"""The coarse pass shrinks each side by this, to bring large defects into the network's range."""
LARGE_PIXELS = 96
"""A defect with a side this long belongs to the coarse pass."""
PADDING = (114, 114, 114)

_MAX_CELLS = 20_000
_MAX_BOXES = 1000
_NMS_IOU = 0.25
_VOTING_IOU = 0.55


class Detector:
    """One network, run over tiles at working scale and once more at a quarter of it."""

    def __init__(self, runtime: Runtime, classes: Sequence[str], stride: int) -> None:
        self._runtime = runtime
        self._classes = classes
        self._stride = stride

    def detect(
        self,
        image: Image,
        golden: Image | None,
        min_score: float,
        windows: Sequence[Window] | None = None,
        thresholds: Mapping[str, float] | None = None,
    ) -> Boxes:
        """Both passes, best first. `golden` is already aligned to `image`.

        A class that reaches its threshold wins over one that scores higher and misses its own.
        """
        boxes, scores = self._cells(image, golden, min_score, windows)
        small_golden = None if golden is None else coarse(golden)
        large, large_scores = self._cells(coarse(image), small_golden, min_score)
        large = large * COARSE
        keep = (large[:, 2:] - large[:, :2]).max(axis=1) >= LARGE_PIXELS
        boxes, scores = np.vstack([boxes, large[keep]]), np.vstack([scores, large_scores[keep]])
        thresholds_by_row = np.array([(thresholds or {}).get(name, 0) for name in self._classes])
        merged = self._merge(boxes, scores, thresholds_by_row)
        return merged.clipped(size_of(image))

    def detect_once(self, image: Image, golden: Image | None, min_score: float) -> Boxes:
        """One pass over the image as it is."""
        return self._merge(*self._cells(image, golden, min_score))

    def _cells(
        self,
        image: Image,
        golden: Image | None,
        min_score: float,
        windows: Sequence[Window] | None = None,
    ) -> tuple[Floats, Floats]:
        found = [np.zeros((0, 4), np.float32)]
        found_scores = [np.zeros((0, len(self._classes)), np.float32)]
        for window in tiles(size_of(image)) if windows is None else windows:
            part = None if golden is None else self._cut(golden, window)
            boxes, scores = self._runtime.run(self._cut(image, window), part, min_score)
            if not (np.isfinite(scores).all() and np.isfinite(boxes).all()):
                raise ModelError("the model gives scores that are not numbers")
            boxes = boxes + np.tile(np.array(window.xyxy[:2], np.float32), 2)
            centres = (boxes[:, :2] + boxes[:, 2:]) / 2
            core = window.core_xyxy
            owned = ((centres >= core[:2]) & (centres < core[2:])).all(axis=1)
            found.append(boxes[owned])
            found_scores.append(scores[owned])
        return np.vstack(found), np.vstack(found_scores)

    def _cut(self, image: Image, window: Window) -> Image:
        left, top, right, bottom = window.xyxy
        return padded(image[top:bottom, left:right], self._stride)

    def _merge(self, boxes: Floats, scores: Floats, thresholds_by_row: ArrayLike = 0) -> Boxes:
        """Class-agnostic NMS, then box voting (Gidaris and Komodakis, 2015)."""
        ranks = scores + (scores >= np.asarray(thresholds_by_row))
        order = np.argsort(-ranks.max(axis=1), kind="stable")[:_MAX_CELLS]
        boxes, rank, rows = boxes[order], ranks[order].max(axis=1), ranks[order].argmax(axis=1)
        best = scores[order, rows]
        xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        kept = np.array(cv2.dnn.NMSBoxes(xywh.tolist(), rank.tolist(), 0, _NMS_IOU), int)
        kept = kept[:_MAX_BOXES]
        voted = boxes[kept]
        for start in range(0, len(kept), 64):
            group = voted[start : start + 64]
            votes = (iou(group, boxes) > _VOTING_IOU) * best
            total = votes.sum(axis=1, keepdims=True)
            np.divide(votes @ boxes, total, out=group, where=total > 0)
        labels = [self._classes[index] for index in rows[kept]]
        return Boxes.of(voted, labels, best[kept])


def padded(image: Image, stride: int) -> Image:
    """`image` with grey added below and to the right, up to a multiple of `stride`."""
    below, right = (-side % stride for side in image.shape[:2])
    bordered = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=PADDING)
    return np.asarray(bordered, np.uint8)


def coarse(image: Image) -> Image:
    """`image` as the coarse pass sees it."""
    # Two exact halvings take OpenCV's fast path; one resize by 4 does not.
    return halved(halved(image))


def halved(image: Image) -> Image:
    """`image` at half its width and height, each pixel the mean of four."""
    width, height = (max(side // 2, 1) for side in size_of(image))
    even = image[: height * 2, : width * 2]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
