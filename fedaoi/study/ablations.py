"""What sites can do, under any strategy, about having seen only some of the classes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from torch import nn

from boards.samples import STARTER_CLASSES
from boards.synthetic.collection import write_varied_board
from fedaoi.study.datasets import BoardSet


def _seen(boards: BoardSet) -> frozenset[str]:
    return frozenset(label for sample in boards for label in sample.boxes.labels)


def masked(boards: BoardSet) -> BoardSet:
    """The site's boards no longer teach that a class which it never saw is absent."""
    seen = _seen(boards)
    return tuple(
        replace(one, annotated_classes=seen & (one.annotated_classes or seen)) for one in boards
    )


def synthetic(boards: BoardSet, classes: Sequence[str], seeds: range, folder: Path) -> BoardSet:
    """Drawn boards with the classes that the site lacks, of those that can be drawn."""
    seen = _seen(boards)
    lacking = [name for name in classes if name in STARTER_CLASSES and name not in seen]
    with_golden = any(sample.golden for sample in boards)
    return tuple(
        replace(write_varied_board(folder, seed, lacking, with_golden), scale=1.0)
        for seed in (seeds if lacking else ())
    )


@contextmanager
def frozen_statistics() -> Iterator[None]:
    """Within this, BatchNorm trains on the statistics that it has, and leaves them alone."""

    def freeze(module: nn.Module, _inputs: object) -> None:
        if isinstance(module, nn.BatchNorm2d):
            module.training = False

    with nn.modules.module.register_module_forward_pre_hook(freeze):
        yield
