"""Judging a picture against those of good boards."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from models.fitness.errors import UnfitPicture
from models.fitness.measures import Measures


@dataclass(frozen=True)
class Norms:
    """The limits that a product's good boards set."""

    least_brightness: float

    @classmethod
    def of(cls, measures: Sequence[Measures]) -> "Norms":
        """From the measures of one or more good boards."""
        return cls(0.4 * min(each.brightness for each in measures))

    def to_json(self) -> dict[str, Any]:
        """Plain values, for `json.dumps`."""
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Norms":
        """The inverse of `to_json`."""
        return cls(**values)

    def check(self, measures: Measures) -> None:
        """Raise `UnfitPicture` for a picture far worse than the good boards'."""
        if measures.brightness < self.least_brightness:
            raise UnfitPicture("the image is too dark")
