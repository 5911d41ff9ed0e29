"""The rule that says whether a quantity has levelled off."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

RULE = (
    "The first third of the run is warm-up. A quantity is level if its mean over the last third\n"
    "exceeds its mean over the middle third by no more than the allowance."
)


@dataclass(frozen=True)
class Levels:
    middle: float
    last: float
    peak: float

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Levels":
        third = len(samples) // 3
        return cls(fmean(samples[-2 * third : -third]), fmean(samples[-third:]), max(samples))

    def is_level(self, allowance: float) -> bool:
        return self.last - self.middle <= allowance
