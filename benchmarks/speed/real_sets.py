"""The three sets of real photographs of assembled boards."""

import random
from dataclasses import dataclass
from pathlib import Path

from benchmarks.support.commands import public_data

NAMES = ("power-supply", "conveyor", "transistor")
TAUGHT_FROM = 16
_MOST_GOOD = 60


@dataclass(frozen=True)
class RealSet:
    """`good` are boards that are not `taught`. The conveyor has no `defective` ones."""

    name: str
    taught: list[Path]
    good: list[Path]
    defective: list[Path]

    @classmethod
    def named(cls, name: str) -> "RealSet":
        """One of `NAMES`, always drawn the same way."""
        folder = public_data() / name
        good = sorted(folder.glob("line/*" if name == "conveyor" else "*/good/*"))
        defective = sorted(set(folder.glob("test/*/*")) - set(good))
        good, defective = (random.Random(0).sample(one, len(one)) for one in (good, defective))
        return cls(name, good[:TAUGHT_FROM], good[TAUGHT_FROM:][:_MOST_GOOD], defective)
