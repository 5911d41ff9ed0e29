"""Sites' hold-out counts, read and pooled for the gate."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

from aggregator.rounds.record import Accuracy
from federation.gate import PairedScores
from federation.update import UpdateRefused
from models.errors import ModelError
from models.evaluation.counts import Counts

MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class EvaluationReport:
    """One site's counts for the candidate and for the release, on the same boards."""

    candidate: Counts
    release: Counts

    @classmethod
    def read(cls, site: str, data: bytes, classes: Sequence[str]) -> "EvaluationReport":
        try:
            table = json.loads(data)
            report = cls(Counts.from_json(table["candidate"]), Counts.from_json(table["release"]))
        except (ModelError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise UpdateRefused(
                site, f"the evaluation report is malformed: {str(error)[:200]}"
            ) from None
        if unknown := {*report.candidate.classes, *report.release.classes} - {*classes}:
            raise UpdateRefused(
                site, f"the evaluation report counts an unknown class, {min(unknown)[:100]!r}"
            )
        if report.candidate.defects != report.release.defects:
            raise UpdateRefused(site, "the two models were not scored on the same defects")
        return report

    def __add__(self, other: "EvaluationReport") -> "EvaluationReport":
        return EvaluationReport(self.candidate + other.candidate, self.release + other.release)


def total(reports: Sequence[EvaluationReport]) -> EvaluationReport:
    return reduce(add, reports)


def pool(reports: Sequence[EvaluationReport]) -> PairedScores:
    both = total(reports)
    scores = both.candidate.average_precision(), both.release.average_precision()
    return PairedScores(both.candidate.defects, *scores)


def accuracy(reports: Sequence[EvaluationReport]) -> Accuracy:
    scores = pool(reports)
    defects = {name: count for name, count in scores.defects.items() if count}
    return Accuracy(
        defects=defects,
        candidate={name: round(scores.candidate.get(name, 0.0), 4) for name in defects},
        release={name: round(scores.release.get(name, 0.0), 4) for name in defects},
    )
