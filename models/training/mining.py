"""Hard example mining: finding the network's latest false calls and misses, to learn from."""

from collections import deque

import numpy as np

from boards.boxes import Boxes, intersections, iou
from models.detector.detector import Detector
from models.networks.architectures import UNNAMED
from models.training.augment import rephotograph
from models.training.pool import ScaledBoard

_FALSE_CALL_SCORE = 0.1
_FOUND_SCORE = 0.3
_MAX_WEIGHTED_SCORE = 0.4
"""A surer false call counts no more than this: it is often a defect that the labels miss."""
_PER_BOARD, _KEPT = 12, 256
_REACH = 1.2
"""How far a crop around a point can reach, in crop sides."""


class HardExampleMiner:
    """Patches are copied out, as they are most useful while fresh and their board may leave."""

    def __init__(self, side: int) -> None:
        self._reach = round(side * _REACH)
        self._patches: deque[tuple[ScaledBoard, np.ndarray]] = deque(maxlen=_KEPT)
        self._weights: deque[float] = deque(maxlen=_KEPT)

    def __len__(self) -> int:
        return len(self._patches)

    def pick(self, rng: np.random.Generator) -> tuple[ScaledBoard, np.ndarray]:
        """A patch and the mistake's (x, y) in it. Surer mistakes come up more often."""
        weights = np.array(self._weights)
        return self._patches[rng.choice(len(weights), p=weights / weights.sum())]

    def search(self, rng: np.random.Generator, view: ScaledBoard, detector: Detector) -> None:
        """Note where the network calls what is not there, and what it misses."""
        # Many false calls show only when the board lies a little differently, or in other light.
        image, golden, to_view = rephotograph(rng, view)
        found = detector.detect_once(
            image, golden if rng.random() < 0.5 else None, _FALSE_CALL_SCORE
        )
        found = found.warped(to_view)
        if view.annotated_classes is not None:
            found = found[[label in {UNNAMED, *view.annotated_classes} for label in found.labels]]
        overlaps = iou(found.xyxy, view.boxes.xyxy)
        false = overlaps.max(axis=1, initial=0) < 0.1
        false &= ~intersections(found.xyxy, view.ignored.xyxy).any(axis=1)
        called = np.array(found.labels, str)[:, None]
        # A class-agnostic head names nothing, so its call finds a defect of any label.
        same = (called == np.array(view.boxes.labels, str)) | (called == UNNAMED)
        best = ((overlaps > 0.3) * same * found.confidence[:, None]).max(axis=0, initial=0)
        calls = zip(found.centres_xy[false][:_PER_BOARD], found.confidence[false], strict=False)
        misses = (
            (point, _FOUND_SCORE)
            for point in view.boxes.centres_xy[best < _FOUND_SCORE][:_PER_BOARD]
        )
        for point, score in (*calls, *misses):
            self._patches.append(self._around(view, point))
            self._weights.append(min(float(score), _MAX_WEIGHTED_SCORE) ** 2)

    def _around(self, view: ScaledBoard, point_xy: np.ndarray) -> tuple[ScaledBoard, np.ndarray]:
        last = np.array(view.image.shape[1::-1]) - 1
        left, top = np.clip(point_xy - self._reach, 0, last).astype(int)
        window = np.s_[top : top + 2 * self._reach, left : left + 2 * self._reach]
        shift = np.array([[1.0, 0, -left], [0, 1, -top]])
        patch = ScaledBoard(
            view.image[window].copy(),
            None if view.golden is None else view.golden[window].copy(),
            view.boxes.warped(shift),
            view.ignored.warped(shift),
            view.annotated_classes,
            Boxes.of(),
        )
        return patch, point_xy - (left, top)
