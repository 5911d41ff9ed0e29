"""Weights by name, and the part that each tensor plays in a round."""

import hashlib
import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Tensors = dict[str, Array]
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Layout:
    """The shapes of the tensors that a round updates. Integer buffers are left as they are."""

    trainable: Shapes
    statistics: Shapes
    """Float buffers, such as BatchNorm's. They are averaged, never stepped by an optimiser."""

    @classmethod
    def of(cls, weights: Mapping[str, Array], buffers: Collection[str] | None = None) -> "Layout":
        """The layout of these weights. Without `buffers`, BatchNorm's are known by name."""
        if buffers is None:
            buffers = {name for name in weights if name.endswith(("running_mean", "running_var"))}
        floats = {name: value.shape for name, value in weights.items() if value.dtype.kind == "f"}
        return cls(
            {name: floats[name] for name in sorted(floats) if name not in buffers},
            {name: floats[name] for name in sorted(floats) if name in buffers},
        )

    @property
    def shapes(self) -> Shapes:
        return self.trainable | self.statistics

    @property
    def float32_bytes(self) -> int:
        return 4 * sum(math.prod(shape) for shape in self.shapes.values())


def is_variance(name: str) -> bool:
    return name.endswith("running_var")


def fingerprint(architecture: str, classes: Sequence[str]) -> str:
    """A hash that is equal only for models whose tensors mean the same, row for row."""
    return hashlib.sha256(json.dumps([architecture, list(classes)]).encode()).hexdigest()


def norm(arrays: Iterable[Array]) -> float:
    return math.sqrt(sum(float(np.square(array, dtype=np.float64).sum()) for array in arrays))


def strip_prefix(tensors: Mapping[str, Array], label: str) -> Tensors:
    """The tensors named `<label>/<name>`, by `<name>`. The inverse of `add_prefix`."""
    start = f"{label}/"
    return {
        name.removeprefix(start): value for name, value in tensors.items() if name.startswith(start)
    }


def add_prefix(tensors: Mapping[str, Array], label: str) -> Tensors:
    return {f"{label}/{name}": value for name, value in tensors.items()}
