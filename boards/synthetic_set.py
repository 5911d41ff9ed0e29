"""A labelled data set of synthetic boards, with a golden board for each design."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boards.dataset import Item
from boards.images import encode_image
from boards.samples import STARTER_CLASSES, Sample
from boards.synthetic import Design, Look, render


@dataclass(frozen=True)
class SyntheticSpec:
    boards: int
    designs: int = 4
    most_defects: int = 5
    clean_share: float = 0.1
    size_wh: tuple[int, int] = (640, 480)
    classes: Sequence[str] = STARTER_CLASSES
    seed: int = 0


def synthesise(order: SyntheticSpec, folder: Path) -> Iterator[Item]:
    """Render the boards into `folder`. Each design has a look of its own."""
    rng = np.random.default_rng(order.seed)
    clean = set(rng.permutation(order.boards)[: round(order.boards * order.clean_share)].tolist())
    designs = min(order.designs, order.boards)
    for index, numbers in enumerate(np.array_split(np.arange(order.boards), designs), 1):
        seed = int(rng.integers(2**31))
        design, look = Design.random(seed, order.size_wh), Look.random(seed)
        group = f"design{index:02}"
        golden = folder / f"{group}.jpg"
        golden.write_bytes(encode_image(render(design, look, seed)[0]))
        for number in numbers.tolist():
            defects = 0 if number in clean else int(rng.integers(order.most_defects)) + 1
            image, boxes = render(design, look, seed + 1 + number, defects, order.classes)
            path = folder / f"{group}_{number + 1:05}.jpg"
            path.write_bytes(encode_image(image))
            yield Item(Sample(path, boxes, golden, group), path.name, order.size_wh)
