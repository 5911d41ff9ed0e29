"""Rehearsal against catastrophic forgetting, with synthetic boards.

Trained on one site's labels alone, a network forgets how to use a golden board, what a large
defect looks like, and every class that the site has not seen yet.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from boards.samples import STARTER_CLASSES
from boards.synthetic.collection import write_varied_board
from models.networks.architectures import Architecture
from models.training.pool import Board, BoardPool

_STEPS_PER_BOARD = 25
_MOST_BOARDS = 100


def drawable_classes(architecture: Architecture, classes: Sequence[str]) -> list[str]:
    """Only the starter's line of models has learnt these classes from drawn boards."""
    return [name for name in classes if name in STARTER_CLASSES and architecture.takes_golden]


def rehearsal_boards(
    architecture: Architecture, classes: Sequence[str], steps: int, rng: np.random.Generator
) -> list[Board]:
    """As many as a run of `steps` can use, with those of `classes` that can be drawn."""
    drawable = drawable_classes(architecture, classes)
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
