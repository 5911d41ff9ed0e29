"""Changing a model's classes without losing what it knows of those that stay."""

import re
from collections.abc import Sequence

import numpy as np

from models.folder import Weights

CLASS_ROWS = re.compile(r"\.cv3\.\d+\.2\.(weight|bias)$")
"""Matches the tensors that have one row for each class."""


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
    for name, rows in weights.items():
        if CLASS_ROWS.search(name):
            fresh = rows.mean(axis=0, keepdims=True) - name.endswith("bias")
            remapped[name] = np.concatenate([rows, fresh])[order]
    return remapped
