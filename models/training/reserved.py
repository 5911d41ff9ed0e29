"""Keeps faults that have no class out of training."""

from collections.abc import Collection
from dataclasses import replace

from boards.samples import Dataset
from models.inspector import RESERVED_LABELS


def without_reserved(dataset: Dataset, model_classes: Collection[str]) -> Dataset:
    """Drop the boards that hold an `unknown` or a `large_fault`, and count them in `problems`.

    The whole board goes, because dropping only the box would teach that the fault is background.
    A model that already has a class of such a name keeps it, with its boards.
    """
    reserved = set(RESERVED_LABELS) - set(model_classes)
    problems = [
        f"{count:,} of {len(dataset.samples):,} boards are left out, because {label} marks a fault "
        f"that has no class. If it is a class in this set, use --class-map {label}=NAME"
        for label in sorted(reserved)
        if (count := sum(label in sample.boxes.labels for sample in dataset.samples))
    ]
    return replace(
        dataset,
        samples=tuple(one for one in dataset.samples if reserved.isdisjoint(one.boxes.labels)),
        classes=tuple(name for name in dataset.classes if name not in reserved),
        problems=(*dataset.problems, *problems),
    )
