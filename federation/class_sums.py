"""The classifier's sums and its scores as flat vectors of whole numbers, which add across sites."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]

MAX_EXAMPLES = 200
"""Of one class, from one site. It bounds a site's weight, whatever the site claims."""
NO_CONTRIBUTION = "none"
"""In place of a contribution's id, from a site that shares no examples."""


class ClassSums(Protocol):
    """Counts and totals with a row for each name, and one symmetric matrix for all."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def counts(self) -> Integers: ...

    @property
    def totals(self) -> Integers: ...

    @property
    def products(self) -> Integers: ...


def to_bytes(values: ArrayLike) -> bytes:
    return np.asarray(values, "<i8").tobytes()


def from_bytes(data: bytes) -> Integers:
    return np.frombuffer(data, "<i8")


def flat_length(classes: int, features: int) -> int:
    """The length of the vector that `flatten` gives."""
    return classes * (1 + features) + features * (features + 1) // 2


def flatten(sums: ClassSums, names: Sequence[str]) -> Integers:
    """A count and totals for each of `names`, which include the sums' own, then the products."""
    features = len(sums.products)
    rows = np.zeros((len(names), 1 + features), np.int64)
    rows[[names.index(name) for name in sums.names]] = np.column_stack([sums.counts, sums.totals])
    return np.hstack([rows.ravel(), sums.products[np.triu_indices(features)]])


def split(values: Integers, classes: int, features: int) -> tuple[Integers, Integers, Integers]:
    """The counts, the totals and the products' upper triangle of a vector from `flatten`."""
    rows, upper = np.split(values, [classes * (1 + features)])
    rows = rows.reshape(classes, 1 + features)
    return rows[:, 0], rows[:, 1:], upper
