"""Which crops the network learns from: defects, its own mistakes, and plain background."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from boards.images import size_of
from models.detector.detector import Detector
from models.training.augment import LARGE_DEFECTS, SMALL_DEFECTS, TrainingCrop, crop_at
from models.training.mining import HardExampleMiner
from models.training.pool import BoardPool, ScaledBoard
from models.training.rehearsal import Rehearsal
from models.training.sizing import Cropping

_COARSE_SHARE = 0.04
_LARGE_SHARE = 0.12
_HARD_EXAMPLE_SHARE = 0.24
_CLEARED_SHARE = _BACKGROUND_SHARE = 0.1
_MINING_RATIO = 0.4
"""Pixels searched for mistakes, for each pixel trained on."""
_MINED_FROM_STEP = 20
_MINED_FROM_CROPS = 6
"""A board with less area than so many crops is seen whole often enough without a search."""
_STEPS_PER_SWAP = 4


def crop_batches(
    pool: BoardPool,
    rehearsal: Rehearsal,
    detector: Detector,
    cropping: Cropping,
    rng: np.random.Generator,
) -> Iterator[list[TrainingCrop]]:
    """Endless batches. `detector` runs the network that is being trained."""
    side, count = cropping.side, cropping.batch
    augmentation = SMALL_DEFECTS if pool.two_pass else LARGE_DEFECTS
    rehearsed = rehearsal.crops_in(count)
    drawn = _Sources([board.fine for board in rehearsal.boards])
    drawn_large = _Sources([view for one in rehearsal.boards for view in one.coarse if view.boxes])
    miner, credit, step = HardExampleMiner(side), 0.0, 0
    fine, coarse = _sources_in(pool)
    while True:
        step += 1
        if step % _STEPS_PER_SWAP == 0 and pool.swap():
            fine, coarse = _sources_in(pool)
        credit += count * side * side * _MINING_RATIO
        if credit > 0 and step >= _MINED_FROM_STEP:
            board = pool.boards[rng.integers(len(pool.boards))]
            for view in board.views:
                if pool.two_pass or view.image.size / 3 > _MINED_FROM_CROPS * side * side:
                    miner.search(rng, view, detector)
                credit -= view.image.size / 3
        sources: list[_Sources | HardExampleMiner] = []
        for draw in rng.random(count - rehearsed):
            if miner and draw > 1 - _HARD_EXAMPLE_SHARE:
                sources.append(miner)
            else:
                sources.append(coarse if draw < _COARSE_SHARE and coarse.views else fine)
        sources += [
            drawn_large if x < _LARGE_SHARE and drawn_large.views else drawn
            for x in rng.random(rehearsed)
        ]
        yield [crop_at(rng, *source.pick(rng), side, augmentation) for source in sources]


def _sources_in(pool: BoardPool) -> tuple["_Sources", "_Sources"]:
    fine = _Sources([board.fine for board in pool.boards], balanced=not pool.two_pass)
    return fine, _Sources([view for board in pool.boards for view in board.coarse])


class _Sources:
    def __init__(self, views: list[ScaledBoard], balanced: bool = False) -> None:
        self.views = views
        self._labelled = [view for view in views if view.boxes.labels]
        self._cleared = [view for view in views if view.false_calls.labels]
        self._odds = _repeat_factors(self._labelled) if balanced else None

    def pick(self, rng: np.random.Generator) -> tuple[ScaledBoard, np.ndarray]:
        draw = rng.random()
        points: np.ndarray
        if draw < _CLEARED_SHARE and self._cleared:
            view = self._cleared[rng.integers(len(self._cleared))]
            points = view.false_calls.centres_xy
        elif draw < 1 - _BACKGROUND_SHARE and (views := self._with_defects(rng)):
            view = views[rng.choice(len(views), p=self._odds)]
            points = view.boxes.centres_xy
        else:
            view = self.views[rng.integers(len(self.views))]
            points = rng.random((1, 2)) * size_of(view.image)
        return view, points[rng.integers(len(points))]

    def _with_defects(self, rng: np.random.Generator) -> list[ScaledBoard]:
        # A handful of defects shown at every step would be learnt by heart.
        return self._labelled if rng.random() < len(self._labelled) * 10 / len(self.views) else []


def _repeat_factors(views: Sequence[ScaledBoard]) -> np.ndarray:
    """A board comes up by the inverse root of its rarest class's count (Gupta et al., 2019)."""
    boards = Counter(label for view in views for label in set(view.boxes.labels))
    odds = np.array([min(boards[label] for label in view.boxes.labels) for view in views]) ** -0.5
    return np.asarray(odds / odds.sum())
