"""What is in a data set, and what in it would mislead training or scoring."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from boards.boxes import Boxes, Floats, areas
from boards.dataset import Item, LabelledSet
from boards.errors import DataError
from boards.formats import names
from boards.images import read_image
from fileio.hashing import file_hash

SMALLEST_DEFECT_PX = 8
"""One cell of the detector's finest grid."""

_GLIMPSE_BYTES = 8192
_ROBOFLOW_COPY = re.compile(r"\.rf\.[0-9a-f]{32}$")


@dataclass(frozen=True)
class Sizes:
    """Box sizes in pixels. A box's size is the side of a square of the same area."""

    smallest: float
    median: float
    largest: float


def box_sizes(boxes: Boxes) -> Floats:
    return np.sqrt(areas(boxes.xyxy))


def sizes_by_class(found: LabelledSet) -> dict[str, Sizes]:
    boxes = Boxes.join([item.sample.boxes for item in found.items])
    by_class = defaultdict(list)
    for label, size in zip(boxes.labels, box_sizes(boxes).tolist(), strict=True):
        by_class[label].append(size)
    return {
        name: Sizes(*np.percentile(by_class[name], (0, 50, 100)).round(1).tolist())
        for name in found.classes
        if name in by_class
    }


def too_small(items: Iterable[Item], scale: float) -> list[str]:
    problems = []
    for item in items:
        boxes = item.sample.boxes
        sizes = box_sizes(boxes)
        for at in np.flatnonzero(sizes * scale < SMALLEST_DEFECT_PX):
            problems.append(
                f"{item.name}: the {_describe(boxes, at)} is too small for the model at scale "
                f"{scale:g}: {sizes[at] * scale:.1f} px, where it needs {SMALLEST_DEFECT_PX}"
            )
    return problems


def repeated_boxes(items: Iterable[Item]) -> list[str]:
    problems = []
    for item in items:
        boxes, seen = item.sample.boxes, set()
        for at, key in enumerate(zip(boxes.labels, map(tuple, boxes.xyxy.tolist()), strict=True)):
            if key in seen:
                problems.append(f"{item.name}: the {_describe(boxes, at)} is labelled twice")
            seen.add(key)
    return problems


def _describe(boxes: Boxes, at: int | np.integer) -> str:
    x, y = boxes.centres_xy[at]
    return f"{boxes.labels[at]} at ({x:.0f}, {y:.0f})"


def identical_images(items: Sequence[Item]) -> list[list[Item]]:
    """Groups of files with the same bytes. Only those that look alike are read in full."""
    return [group for alike in _groups(items, _glimpse) for group in _groups(alike, _digest)]


def _glimpse(item: Item) -> tuple[int, int]:
    """Length alone would not do: all BMP files from one camera have the same."""
    with item.sample.image.open("rb") as file:
        length = file.seek(0, os.SEEK_END)
        file.seek(length // 2)
        return length, hash(file.read(_GLIMPSE_BYTES))


def _digest(item: Item) -> str:
    return file_hash(item.sample.image)


def _groups(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return [group for group in groups.values() if len(group) > 1]


def leaks(items: Sequence[Item], identical: Sequence[Sequence[Item]]) -> list[str]:
    """Images that are in more than one split, which flatters every score."""
    problems = []
    listed_twice = defaultdict(list)
    for item in items:
        if len(item.splits) > 1:
            listed_twice[item.splits].append(item.name)
    for splits, images in listed_twice.items():
        problems.append(
            f"{images[0]}: a duplicate across splits, as {len(images):,} images in all are "
            f"listed in both {' and '.join(splits)}"
        )
    copies = [item for item in items if _ROBOFLOW_COPY.search(names.stem(item.name))]
    photos = _groups(copies, lambda item: _ROBOFLOW_COPY.sub("", names.stem(item.name)))
    told = set()
    for groups, relation in ((identical, "the same image"), (photos, "made from the same photo")):
        for first, *others in groups:
            for other in others:
                if other.splits != first.splits and other.name not in told:
                    told.add(other.name)
                    problems.append(
                        f"{other.name} ({_splits(other)}): a duplicate across splits, "
                        f"{relation} as {first.name} ({_splits(first)})"
                    )
    return problems


def _splits(item: Item) -> str:
    return ", ".join(item.splits) or "no split"


def undecodable(items: Iterable[Item]) -> list[str]:
    problems = []
    for item in items:
        try:
            read_image(item.sample.image)
        except DataError as error:
            problems.append(str(error).replace(str(item.sample.image), item.name))
    return problems
