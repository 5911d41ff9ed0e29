"""Rehearsal against catastrophic forgetting.

Trained on one site's labels alone, a network forgets how to use a golden board, what a large
defect looks like, and every class that the site has not seen yet. Synthetic boards hold
what can be drawn, and pseudo-rehearsal holds the other classes.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from boards.samples import STARTER_CLASSES, Sample
from boards.synthetic.collection import write_varied_board
from models.networks.architectures import Architecture
from models.training.augment import TrainingCrop
from models.training.pool import BoardPool, PooledBoard
from models.training.pseudo_rehearsal import PseudoRehearsal, hold_statistics, is_untrained

_STEPS_PER_BOARD = 25
_MOST_BOARDS = 100
_SYNTHETIC_CROPS = 2

Loss = Callable[[Any, list[TrainingCrop]], Tensor]


class Rehearsal:
    """All that a run of `steps` on `samples` does against forgetting.

    Without `hold_absent_classes`, nothing is done for the classes that cannot be drawn.
    """

    def __init__(
        self,
        architecture: Architecture,
        classes: Sequence[str],
        samples: Sequence[Sample],
        steps: int,
        rng: np.random.Generator,
        hold_absent_classes: bool,
    ) -> None:
        self._steps, self._rng = steps, rng
        # Only the starter's line of models has learnt these classes from drawn boards.
        drawable = [n for n in classes if n in STARTER_CLASSES and architecture.takes_golden]
        self.boards = _synthetic_boards(drawable, steps, rng)
        self._has_other_classes = hold_absent_classes and len(drawable) < len(classes)
        shown = {*drawable, *(name for one in samples for name in one.boxes.labels)}
        rows = architecture.head_rows(classes)
        self._absent = (
            sorted({rows[name] for name in rows.keys() - shown}) if hold_absent_classes else []
        )

    def crops_in(self, batch: int) -> int:
        """How many crops of a batch come from the synthetic `boards`."""
        if not self.boards:
            return 0
        # Sites disagree about a class that only some of them know, so all rehearse more.
        return batch // 2 if self._has_other_classes else _SYNTHETIC_CROPS

    def added_to(self, loss: Loss, network: Any, batches: Iterator[list[TrainingCrop]]) -> Loss:
        """Add to `loss` a term that holds the absent classes as `network` knows them now."""
        if not self._absent or is_untrained(network):
            return loss
        backgrounds = [crop.image for _ in range(2) for crop in next(batches)]
        pseudo = PseudoRehearsal(network, self._absent, backgrounds, self._steps, self._rng)

        def total(network: Any, crops: list[TrainingCrop]) -> Tensor:
            hold_statistics(network)  # mining puts BatchNorm back into training mode
            return loss(network, crops) + pseudo.loss(network)

        return total


def _synthetic_boards(
    drawable: Sequence[str], steps: int, rng: np.random.Generator
) -> list[PooledBoard]:
    """Draw as many boards as a run of `steps` can use."""
    count = min(steps // _STEPS_PER_BOARD, _MOST_BOARDS)
    if not (count and drawable):
        return []
    first = int(rng.integers(10**7, 10**9))
    with tempfile.TemporaryDirectory(prefix="fedaoi-rehearsal-") as scratch:
        samples = [
            # One of the user's own classes may well look like something drawn here.
            replace(
                write_varied_board(Path(scratch), seed, drawable),
                annotated_classes=frozenset(drawable),
            )
            for seed in range(first, first + count)
        ]
        return list(BoardPool(samples, 1, rng, with_golden=True).boards)
