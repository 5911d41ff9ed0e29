"""From a board at working scale to one box for each defect."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from boards.boxes import Boxes, Floats, intersections
from boards.images import Image, size_of
from models.detector.suppression import Suppression
from models.detector.tiling import WIDE_CONTEXT, Window, tiles
from models.errors import ModelError
from models.framing import TWO_PASS, Framing
from models.golden.geometry import halved
from models.runtimes import Runtime

COARSE = 4
"""The coarse pass shrinks each side by this, to bring large defects into the network's range."""
LARGE_PIXELS = 96
"""A defect with a side this long belongs to the coarse pass."""
PADDING = (114, 114, 114)

_SUPPRESSION = {
    "two-pass": Suppression(0.25),
    "one-pass": Suppression(0.4),
    "ultralytics": Suppression(0.7, class_agnostic=False, votes=False, max_boxes=300),
}


class Detector:
    """One network, run over tiles at working scale as its `Framing` says."""

    def __init__(
        self, runtime: Runtime, classes: Sequence[str], stride: int, framing: Framing = TWO_PASS
    ) -> None:
        self._runtime = runtime
        self._classes = classes
        self._stride = stride
        self._framing = framing
        self._suppress = _SUPPRESSION[framing.method]

    def detect(
        self,
        image: Image,
        golden: Image | None,
        min_score: float,
        windows: Sequence[Window] | None = None,
        thresholds: Mapping[str, float] | None = None,
    ) -> Boxes:
        """The defects in `image`, best first.

        `golden` is already aligned to it, and `windows` say where to look.
        """
        passes = self._two_passes if self._framing.is_two_pass else self._one_pass
        boxes, scores = passes(image, golden, min_score, windows)
        thresholds_by_row = np.array([(thresholds or {}).get(name, 0) for name in self._classes])
        return self._suppress(boxes, scores, self._classes, thresholds_by_row).clipped(
            size_of(image)
        )

    def detect_once(self, image: Image, golden: Image | None, min_score: float) -> Boxes:
        """One pass over the image as it is."""
        cells = self._cells(image, golden, min_score, self._tiles(image))
        return self._suppress(*cells, self._classes)

    def _two_passes(
        self, image: Image, golden: Image | None, min_score: float, windows: Sequence[Window] | None
    ) -> tuple[Floats, Floats]:
        windows = self._tiles(image) if windows is None else windows
        boxes, scores = self._cells(image, golden, min_score, windows)
        small, small_golden = coarse(image), None if golden is None else coarse(golden)
        large, large_scores = self._cells(small, small_golden, min_score, self._tiles(small))
        large = large * COARSE
        keep = (large[:, 2:] - large[:, :2]).max(axis=1) >= LARGE_PIXELS
        return np.vstack([boxes, large[keep]]), np.vstack([scores, large_scores[keep]])

    def _one_pass(
        self, image: Image, golden: Image | None, min_score: float, windows: Sequence[Window] | None
    ) -> tuple[Floats, Floats]:
        """Such a network sees far, so it gets whole tiles, and the windows choose among calls."""
        if windows is None:
            return self._cells(image, golden, min_score, self._tiles(image))
        cores = np.array([window.core_xyxy for window in windows], np.float32).reshape(-1, 4)
        wanted = [
            tile for tile in self._tiles(image) if intersections(np.array([tile.xyxy]), cores).any()
        ]
        boxes, scores = self._cells(image, golden, min_score, wanted)
        touching = intersections(boxes, cores).any(axis=1)
        return boxes[touching], scores[touching]

    def _tiles(self, image: Image) -> list[Window]:
        if self._framing.is_two_pass:
            return tiles(size_of(image))
        return tiles(size_of(image), WIDE_CONTEXT, self._framing.longest_side or 0)

    def _cells(
        self, image: Image, golden: Image | None, min_score: float, windows: Sequence[Window]
    ) -> tuple[Floats, Floats]:
        found = [np.zeros((0, 4), np.float32)]
        found_scores = [np.zeros((0, len(self._classes)), np.float32)]
        for window in windows:
            part, origin_xy = self._cut(image, window)
            golden_part = None if golden is None else self._cut(golden, window)[0]
            boxes, scores = self._runtime.run(part, golden_part, min_score)
            if not (np.isfinite(scores).all() and np.isfinite(boxes).all()):
                raise ModelError("the model gives scores that are not numbers")
            boxes = boxes + np.tile(np.array(origin_xy, np.float32), 2)
            centres = (boxes[:, :2] + boxes[:, 2:]) / 2
            if not self._framing.is_two_pass:
                # A large defect that the picture's edge cuts may be centred beyond it.
                centres = centres.clip(0, size_of(image))
            core = window.core_xyxy
            owned = ((centres >= core[:2]) & (centres < core[2:])).all(axis=1)
            found.append(boxes[owned])
            found_scores.append(scores[owned])
        return np.vstack(found), np.vstack(found_scores)

    def _cut(self, image: Image, window: Window) -> tuple[Image, tuple[int, int]]:
        """The window's pixels with padding, and where their corner lies in `image`."""
        left, top, right, bottom = window.xyxy
        part = image[top:bottom, left:right]
        if self._framing.method != "ultralytics":
            return padded(part, self._stride), (left, top)
        # ultralytics pads evenly on both sides, and padding alone changes detections.
        before, above = (-side % self._stride // 2 for side in size_of(part))
        return padded(part, self._stride, (before, above)), (left - before, top - above)


def padded(image: Image, stride: int, offset_xy: tuple[int, int] = (0, 0)) -> Image:
    """`image` at `offset_xy` on a grey ground, whose sides are multiples of `stride`."""
    (left, top), (width, height) = offset_xy, size_of(image)
    margins = top, -(top + height) % stride, left, -(left + width) % stride
    return np.asarray(cv2.copyMakeBorder(image, *margins, cv2.BORDER_CONSTANT, value=PADDING), "B")


def coarse(image: Image) -> Image:
    """`image` as the coarse pass sees it."""
    # Two exact halvings take OpenCV's fast path; one resize by 4 does not.
    return halved(halved(image))
