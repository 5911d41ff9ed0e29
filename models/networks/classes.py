"""Changing a model's classes without losing what it knows of those that stay."""

import re
from collections.abc import Sequence

import numpy as np

from models.folder import ModelFolder, Weights

CLASS_ROWS = re.compile(r"\.cv3\.\d+\.2\.(weight|bias)$")


def class_rows(weights: Weights) -> list[str]:
    """The tensors that have one row for each class."""
    return [name for name in weights if CLASS_ROWS.search(name)]


def remap_classes(
    weights: Weights, old_classes: Sequence[str], new_classes: Sequence[str]
) -> Weights:
    """Reorder, drop or add the head's rows by name.

    A new class starts as the mean of the old ones. A mean never beats the best of them, so
    detections stay as they were until the new class is trained.
    """
    row_of = {name: index for index, name in enumerate(old_classes)}
    order = [row_of.get(name, len(old_classes)) for name in new_classes]
    remapped = dict(weights)
    for name in class_rows(weights):
        fresh = weights[name].mean(axis=0, keepdims=True) - name.endswith("bias")
        remapped[name] = np.concatenate([weights[name], fresh])[order]
    return remapped


def has_same_detector(old: ModelFolder, new: ModelFolder) -> bool:
    """Whether `new` has the detector of `old`, apart from classes that it has yet to learn."""
    before, after = old.manifest, new.manifest
    same = "architecture", "scale", "framing"
    if any(getattr(before, field) != getattr(after, field) for field in same):
        return False
    if not before.is_extended_by(after.classes):
        return False
    weights = old.load_weights()
    kept = remap_classes(new.load_weights(), after.classes, before.classes)
    return kept.keys() == weights.keys() and all(np.array_equal(kept[n], weights[n]) for n in kept)
