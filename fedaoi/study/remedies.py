"""What sites can do, under any strategy, about having seen only some of the classes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from boards.samples import STARTER_CLASSES
from boards.synthetic.collection import write_varied_board
from fedaoi.study.material import Boards
from federation.update import Update
from models.classes import CLASS_ROWS


def _seen(boards: Boards) -> frozenset[str]:
    return frozenset(label for sample in boards for label in sample.boxes.labels)


def masked(boards: Boards) -> Boards:
    """The site's boards no longer teach that a class which it never saw is absent."""
    seen = _seen(boards)
    return tuple(replace(one, covered=seen & (one.covered or seen)) for one in boards)


def synthetic(boards: Boards, classes: Sequence[str], seeds: range, folder: Path) -> Boards:
    """Drawn boards with the classes that the site lacks, of those that can be drawn."""
    seen = _seen(boards)
    lacking = [name for name in classes if name in STARTER_CLASSES and name not in seen]
    with_golden = any(sample.golden for sample in boards)
    return tuple(
        replace(write_varied_board(folder, seed, lacking, with_golden), scale=1.0)
        for seed in (seeds if lacking else ())
    )


def weighed_by_class(
    updates: Sequence[Update], sites: Mapping[str, Boards], classes: Sequence[str]
) -> list[Update]:
    """Scale the head's rows, so that their mean weighs each site by its defects of that class."""
    labels = [[x for one in sites[update.site] for x in one.boxes.labels] for update in updates]
    defects = np.array([[own.count(name) for name in classes] for own in labels], float)
    shares = np.array([[update.samples] for update in updates], float)
    shares /= shares.sum()
    totals = defects.sum(axis=0)
    factors = np.where(totals > 0, defects / np.maximum(totals, 1) / shares, 1).astype(np.float32)
    weighed = []
    for update, factor in zip(updates, factors, strict=True):
        rows = {
            name: delta * factor.reshape(-1, *[1] * (delta.ndim - 1))
            for name, delta in update.delta.items()
            if CLASS_ROWS.search(name)
        }
        weighed.append(replace(update, delta=update.delta | rows))
    return weighed


@contextmanager
def frozen_statistics() -> Iterator[None]:
    """Within this, BatchNorm trains on the statistics that it has, and leaves them alone."""

    def freeze(module: nn.Module, _inputs: object) -> None:
        if isinstance(module, nn.BatchNorm2d):
            module.training = False

    with nn.modules.module.register_module_forward_pre_hook(freeze):
        yield
