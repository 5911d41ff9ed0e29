"""Sites' hold-out counts, read and pooled for the gate."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

from aggregator.records import Accuracy
from federation.gate import Comparison
from federation.update import Refused
from models.errors import ModelError
from models.evaluation.counts import Counts

MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Ballot:
    candidate: Counts
    release: Counts

    @classmethod
    def read(cls, site: str, data: bytes, classes: Sequence[str]) -> "Ballot":
        try:
            table = json.loads(data)
            ballot = cls(Counts.from_json(table["candidate"]), Counts.from_json(table["release"]))
        except (ModelError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise Refused(site, f"the ballot is malformed: {str(error)[:200]}") from None
        if unknown := {*ballot.candidate.classes, *ballot.release.classes} - {*classes}:
            raise Refused(site, f"the ballot counts an unknown class, {min(unknown)[:100]!r}")
        if ballot.candidate.defects != ballot.release.defects:
            raise Refused(site, "the two models were not scored on the same defects")
        return ballot

    def __add__(self, other: "Ballot") -> "Ballot":
        return Ballot(self.candidate + other.candidate, self.release + other.release)


def total(ballots: Sequence[Ballot]) -> Ballot:
    return reduce(add, ballots)


def pool(ballots: Sequence[Ballot]) -> Comparison:
    both = total(ballots)
    scores = both.candidate.average_precision(), both.release.average_precision()
    return Comparison(both.candidate.defects, *scores)


def accuracy(ballots: Sequence[Ballot]) -> Accuracy:
    scores = pool(ballots)
    defects = {name: count for name, count in scores.defects.items() if count}
    return Accuracy(
        defects=defects,
        candidate={name: round(scores.candidate.get(name, 0.0), 4) for name in defects},
        release={name: round(scores.release.get(name, 0.0), 4) for name in defects},
    )
