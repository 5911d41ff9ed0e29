"""All that the classifier keeps of its examples: counts, sums and one sum of outer products.

They are whole numbers, so the sums of several sites add up to exactly those of the pooled
examples, and taking an example away leaves exactly those of the rest.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from models.classifier.features import FEATURES, UNIT, VARIANTS, Vectors
from models.errors import ModelError

FORMAT_VERSION = 2
"""It changes with the features too, since sums of different features must not be added."""
Integers = NDArray[np.int64]

_UPPER = np.triu_indices(FEATURES)
_MOST_SQUARED = (UNIT + np.sqrt(FEATURES) / 2) ** 2
"""The squared length that rounding can give a vector."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled faults. `vectors` is (N, VARIANTS, FEATURES), and never leaves a site."""

    vectors: Vectors
    labels: tuple[str, ...]

    @classmethod
    def join(cls, parts: Iterable["Examples"]) -> "Examples":
        """One after another. With no parts, no examples."""
        parts = [cls(np.zeros((0, VARIANTS, FEATURES), np.int16), ()), *parts]
        labels = tuple(label for part in parts for label in part.labels)
        return cls(np.concatenate([part.vectors for part in parts]), labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, keep: ArrayLike) -> "Examples":
        """Select by mask or indices."""
        index = np.arange(len(self))[np.asarray(keep)] if np.size(keep) else np.zeros(0, int)
        return Examples(self.vectors[index], tuple(self.labels[i] for i in index))


@dataclass(frozen=True, eq=False)
class Sums:
    """The counts and sums of feature vectors from which a classifier is fitted.

    `names` are sorted, and each has an example.
    """

    names: tuple[str, ...]
    counts: Integers
    """(classes,) examples."""
    totals: Integers
    """(classes, FEATURES), over every variant of every example."""
    products: Integers
    """(FEATURES, FEATURES), the sum of each variant's outer product with itself."""

    @classmethod
    def of(cls, examples: Examples | None = None) -> "Sums":
        """Sum up the examples. With none, these are the sums that add nothing."""
        examples = examples or Examples.join([])
        products = np.zeros((FEATURES, FEATURES))
        for start in range(0, len(examples), 1000):
            # Whole numbers are exact in float64, where BLAS multiplies them.
            rows = examples.vectors[start : start + 1000].reshape(-1, FEATURES).astype(np.float64)
            products += rows.T @ rows
        totals = examples.vectors.sum(axis=1, dtype=np.int64)
        return _grouped(examples.labels, np.ones(len(totals)), totals, products.astype(np.int64))

    def __add__(self, other: "Sums") -> "Sums":
        return self._combined(other, 1)

    def __sub__(self, other: "Sums") -> "Sums":
        """`other` must be the sums of some of the same examples."""
        return self._combined(other, -1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sums) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.to_bytes())

    @property
    def count_by_name(self) -> dict[str, int]:
        """How many examples each name has."""
        return dict(zip(self.names, self.counts.tolist(), strict=True))

    @property
    def means(self) -> NDArray[np.float64]:
        """Each class's mean vector, (classes, FEATURES)."""
        return self.totals / (self.counts[:, None] * VARIANTS)

    @property
    def seen_alone(self) -> NDArray[np.float64]:
        """The share of each class's examples that had no golden board, (classes,)."""
        return self.means[:, -1]

    def renamed(self, new_names: Mapping[str, str]) -> "Sums":
        """These sums with names replaced. Classes that come to share a name are merged."""
        names = [new_names.get(name, name) for name in self.names]
        return _grouped(names, self.counts, self.totals, self.products)

    def scatter(self) -> NDArray[np.float64]:
        """The sum of outer products around each class's own mean, (FEATURES, FEATURES)."""
        return self.products - self.means.T @ self.totals

    def problem(self) -> str:
        """Why no examples could have these sums, if none could.

        So nobody can claim more than by making up as many examples as they count.
        """
        if (self.counts <= 0).any():
            return "a class has no examples"
        most = float(self.counts.sum(dtype=np.float64)) * VARIANTS * _MOST_SQUARED
        if np.trace(self.products, dtype=np.float64) > most:
            return "the sums are too large for their counts"
        if np.linalg.eigvalsh(self.scatter())[0] < -1e-9 * most:
            return "the sums have a negative variance"
        return ""

    def to_bytes(self) -> bytes:
        """The contents of a safetensors file. Equal sums give equal bytes."""
        header = json.dumps({"format_version": FORMAT_VERSION, "names": self.names})
        return save(
            {
                "header": np.frombuffer(header.encode(), np.uint8),
                "counts": self.counts,
                "totals": self.totals,
                "products": self.products[_UPPER],
            }
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Sums":
        """Read sums. Raises `ModelError` if they are damaged, impossible or of another format."""
        try:
            tensors = load(data)
            header = json.loads(tensors["header"].tobytes())
            if header["format_version"] != FORMAT_VERSION:
                raise ModelError("the classifier's sums are from another version of fedaoi")
            names = header["names"]
            if not all(isinstance(name, str) for name in names) or names != sorted(set(names)):
                raise ValueError("names")
            sums = cls.from_upper(
                names, *(tensors[key] for key in ("counts", "totals", "products"))
            )
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ModelError("the classifier's sums are damaged") from error
        if problem := sums.problem():
            raise ModelError(f"the classifier's sums are impossible: {problem}")
        return sums

    @classmethod
    def from_upper(
        cls, names: Sequence[str], counts: Integers, totals: Integers, upper: Integers
    ) -> "Sums":
        """Build sums from the upper triangle of `products`. Names may be unsorted or unused."""
        products = np.zeros((FEATURES, FEATURES), np.int64)
        products[_UPPER] = products.T[_UPPER] = upper.reshape(len(_UPPER[0]))
        shaped = counts.reshape(len(names)), totals.reshape(len(names), FEATURES)
        return _grouped(names, *shaped, products)

    def _combined(self, other: "Sums", sign: int) -> "Sums":
        return _grouped(
            self.names + other.names,
            np.hstack([self.counts, sign * other.counts]),
            np.vstack([self.totals, sign * other.totals]),
            self.products + sign * other.products,
        )


def _grouped(
    labels: Sequence[str], counts: ArrayLike, totals: Integers, products: Integers
) -> Sums:
    """Adds up the rows that share a label."""
    names = sorted(set(labels))
    row_of = {name: row for row, name in enumerate(names)}
    rows = np.zeros((len(names), 1 + FEATURES), np.int64)
    given = np.column_stack([counts, totals]).astype(np.int64)
    np.add.at(rows, [row_of[label] for label in labels], given)
    used = rows[:, 0] != 0
    kept = tuple(name for name, is_used in zip(names, used, strict=True) if is_used)
    return Sums(kept, rows[used, 0].copy(), rows[used, 1:].copy(), products)
