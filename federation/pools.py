"""Two ways to combine many sites' tensors in the memory that a few would take."""

import math
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from federation.tensors import Array, Shapes, Tensors

SLAB_VALUES = 1 << 20


class Pool(Protocol):
    def add(self, tensors: Mapping[str, Array], weight: float) -> None: ...

    def result(self) -> Tensors: ...

    def close(self) -> None: ...


class RunningMean:
    """A weighted mean. It sums in float64, so the order of arrival hardly matters."""

    def __init__(self, shapes: Shapes) -> None:
        self._sums: Tensors = {name: np.zeros(shape) for name, shape in shapes.items()}
        self._weight = 0.0

    def add(self, tensors: Mapping[str, Array], weight: float) -> None:
        """A tensor that is left out counts as zero."""
        for name, tensor in tensors.items():
            self._sums[name] += np.multiply(tensor, weight, dtype=np.float64)
        self._weight += weight

    def result(self) -> Tensors:
        return {name: total / self._weight for name, total in self._sums.items()}

    def close(self) -> None:
        self._sums = {}


class Spool:
    """Keeps each site's tensors on disk, for statistics that need every value at once.

    `combine` takes (sites, values) and returns (values,). Weights are ignored: a site that may
    lie about its update may lie about its samples.
    """

    def __init__(
        self, shapes: Shapes, combine: Callable[[Array], Array], folder: Path | None
    ) -> None:
        self._shapes = shapes
        self._combine = combine
        self._row_values = sum(math.prod(shape) for shape in shapes.values())
        self._rows = 0
        # A file with no name, so that a killed process leaves nothing behind.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def add(self, tensors: Mapping[str, Array], weight: float) -> None:
        self._file.seek(4 * self._rows * self._row_values)
        for name in self._shapes:
            self._file.write(np.asarray(tensors[name], np.float32).tobytes())
        self._rows += 1

    def result(self) -> Tensors:
        combined, start = {}, 0
        width = max(1, SLAB_VALUES // self._rows)
        for name, shape in self._shapes.items():
            values = np.empty(math.prod(shape))
            for at in range(0, values.size, width):
                slab = self._read(start + at, min(width, values.size - at))
                values[at : at + width] = self._combine(slab)
            combined[name] = values.reshape(shape)
            start += values.size
        return combined

    def _read(self, start: int, count: int) -> Array:
        slab = np.empty((self._rows, count), np.float32)
        for row in range(self._rows):
            self._file.seek(4 * (row * self._row_values + start))
            slab[row] = np.frombuffer(self._file.read(4 * count), np.float32)
        return slab

    def close(self) -> None:
        self._file.close()
