"""Copy-paste augmentation (Ghiasi et al., 2021), for faults that cannot be drawn.

A site has seen its new fault on one product in one colour, and the class would work only there.
So each example is lifted off its golden board and laid onto drawn boards of every look.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, intersections
from boards.images import size_of
from models.training.pool import Board, View

_MARGIN = 4
_ON_EACH_BOARD = 16
_VISIBLE_LEVELS = 8


@dataclass(frozen=True, eq=False)
class Graft:
    """One fault, with a margin. The arrays are (H, W, 3), and `matte` (H, W, 1) from 0 to 1."""

    label: str
    change: NDArray[np.float32]
    beneath: NDArray[np.float32]
    matte: NDArray[np.float32]

    def laid_on(self, ground: NDArray[np.uint8], opacity: float) -> NDArray[np.float32]:
        """A picture does not tell how much shows through a fault: at 1, nothing does."""
        return np.asarray(ground + self.matte * (self.change + opacity * (self.beneath - ground)))


def grafts_from(views: Iterable[View], except_classes: Collection[str]) -> list[Graft]:
    """From the boards that have a golden board laid over them."""
    grafts = []
    for view in views:
        corners = view.boxes.xyxy.round().astype(int) + np.repeat([-_MARGIN, _MARGIN], 2)
        for label, (left, top, right, bottom) in zip(view.boxes.labels, corners, strict=True):
            width, height = size_of(view.image)
            is_whole = min(left, top) >= 0 and right <= width and bottom <= height
            if view.golden is None or label in except_classes or not is_whole:
                continue
            beneath = view.golden[top:bottom, left:right].astype(np.float32)
            change = view.image[top:bottom, left:right] - beneath
            strength = cv2.GaussianBlur(np.abs(change).max(axis=2), (3, 3), 0)
            matte = (strength / max(np.quantile(strength, 0.9), 1) * 2 - 0.5).clip(0, 1)
            grafts.append(Graft(label, change, beneath, matte[..., None].astype(np.float32)))
    return grafts


def grafted(board: Board, grafts: Sequence[Graft], rng: np.random.Generator) -> Board:
    """A drawn board with some of the faults on it, clear of its own defects."""
    view = board.fine
    image, boxes = view.image.copy(), view.boxes
    for index in rng.integers(len(grafts), size=_ON_EACH_BOARD):
        graft = grafts[index]
        size_wh = np.array(size_of(graft.change))
        corner = rng.integers(np.maximum(size_of(image) - size_wh, 1))
        place = Boxes.of([*corner, *corner + size_wh], [graft.label])
        ground = image[corner[1] :, corner[0] :][: size_wh[1], : size_wh[0]]
        taken = Boxes.join([boxes, view.ignored])
        if ground.shape != graft.change.shape or intersections(place.xyxy, taken.xyxy).any():
            continue
        laid = graft.laid_on(ground, rng.random() ** 2).clip(0, 255)
        if np.quantile(np.abs(laid - ground).max(axis=2), 0.9) >= _VISIBLE_LEVELS:
            ground[:] = laid.round()
            inner = place.xyxy + np.repeat([_MARGIN, -_MARGIN], 2)
            boxes = Boxes.join([boxes, Boxes.of(inner, place.labels)])
    return replace(board, fine=replace(view, image=image, boxes=boxes))
