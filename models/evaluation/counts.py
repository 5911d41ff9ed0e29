"""Results as counts by class and confidence: all that a site tells of how a model did."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from models.errors import ModelError
from models.evaluation.metrics import BoardDetections, interpolated_precision
from models.networks.architectures import DEFAULT, architecture_named

BINS = 50
_ENOUGH_DEFECTS = 20
_LOWEST, _HIGHEST = 0.1, 0.7

Count = Annotated[int, Field(ge=0, le=10**9, strict=True)]
Bins = Annotated[tuple[Count, ...], Field(min_length=BINS, max_length=BINS)]


class ClassCounts(BaseModel):
    """One class's defects, and its detections in equal confidence bins, lowest first."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    defects: Count = 0
    true: Bins = (0,) * BINS
    false: Bins = (0,) * BINS

    @model_validator(mode="after")
    def _is_possible(self) -> "ClassCounts":
        if sum(self.true) > self.defects:
            raise ValueError("more defects found than there are")
        return self

    def __add__(self, other: "ClassCounts") -> "ClassCounts":
        return ClassCounts.model_construct(
            defects=self.defects + other.defects,
            true=tuple(np.add(self.true, other.true).tolist()),
            false=tuple(np.add(self.false, other.false).tolist()),
        )

    def average_precision(self) -> float:
        """AP at IoU 0.5, at the resolution of the bins."""
        true, false = np.array(self.true[::-1]), np.array(self.false[::-1])
        return float(interpolated_precision(true, false, self.defects).mean())

    def threshold(self) -> float | None:
        """The middle of the range with the best F2, which weighs an escape as four false calls."""
        if self.defects < _ENOUGH_DEFECTS or not any(self.true):
            return None
        true, false = (np.cumsum(bins[::-1])[::-1] for bins in (self.true, self.false))
        f2 = 5 * true / (4 * self.defects + true + false)
        edges = np.arange(BINS) / BINS
        allowed = (edges >= _LOWEST) & (edges <= _HIGHEST)
        good = edges[allowed & (f2 >= f2[allowed].max() - 0.01)]
        return round(float(np.median(good)), 2)


class Counts(BaseModel):
    """Results on some boards, by class. Counts of several sites add up to the fleet's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    boards: Count = 0
    classes: dict[str, ClassCounts] = {}

    @classmethod
    def of(cls, outcomes: Iterable[BoardDetections]) -> "Counts":
        """Count each board's true and false detections, matched at IoU 0.5."""
        boards = 0
        defects: dict[str, int] = {}
        calls: dict[str, Any] = {}
        for outcome in outcomes:
            boards += 1
            for label in (*outcome.truth.labels, *outcome.found.labels):
                calls.setdefault(label, np.zeros((2, BINS), int))
            for label in outcome.truth.labels:
                defects[label] = defects.get(label, 0) + 1
            bins = np.minimum(outcome.found.confidence * BINS, BINS - 1).astype(int)
            wrong = (outcome.matches[:, 0] < 0).astype(int)
            for label, row, column in zip(outcome.found.labels, wrong, bins, strict=True):
                calls[label][row, column] += 1
        classes = {
            label: ClassCounts(
                defects=defects.get(label, 0), true=bins[0].tolist(), false=bins[1].tolist()
            )
            for label, bins in sorted(calls.items())
        }
        return cls(boards=boards, classes=classes)

    @classmethod
    def from_json(cls, data: Any) -> "Counts":
        """Read counts. Raises `ModelError` for those that no boards could have given."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise ModelError(f"impossible counts at {place}: {first['msg']}") from error

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def __add__(self, other: "Counts") -> "Counts":
        none = ClassCounts()
        classes = {
            label: self.classes.get(label, none) + other.classes.get(label, none)
            for label in sorted({*self.classes, *other.classes})
        }
        return Counts.model_construct(boards=self.boards + other.boards, classes=classes)

    @property
    def defects(self) -> dict[str, int]:
        return {label: row.defects for label, row in self.classes.items() if row.defects}

    def average_precision(self) -> dict[str, float]:
        """AP50 of each class that has a labelled defect."""
        return {label: self.classes[label].average_precision() for label in self.defects}

    @property
    def map50(self) -> float:
        by_class = self.average_precision()
        return sum(by_class.values()) / max(len(by_class), 1)

    def thresholds(
        self, defaults: Mapping[str, float], architecture: str = DEFAULT
    ) -> dict[str, float]:
        """A threshold for each class in `defaults`.

        One class's counts are noisy, so its own best threshold is averaged with that of all
        classes pooled. With too few defects even in the pool, the default stays. A class-agnostic
        `architecture` decides before a call has a name, so all its classes get the pooled one.
        """
        pooled = sum(self.classes.values(), ClassCounts()).threshold()
        if pooled is None:
            return dict(defaults)
        if architecture_named(architecture).class_agnostic:
            return dict.fromkeys(defaults, pooled)
        own = {label: row.threshold() for label, row in self.classes.items()}
        return {label: round(((own.get(label) or pooled) + pooled) / 2, 2) for label in defaults}
