"""Sites' hold-out counts, read and pooled for the gate."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

from aggregator.rounds.record import Accuracy
from federation import gate
from federation.update import UpdateRefused
from models.errors import ModelError
from models.evaluation.counts import Counts
from models.training.network_choice import SIZE_COUNTS

MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class EvaluationReport:
    """One site's counts for the candidate and for the release, on the same boards."""

    candidate: Counts
    release: Counts
    sizes: tuple[int, ...]
    """The defects by size, as `count_sizes` gives them. All 0 if the site sent none."""

    @classmethod
    def read(cls, site: str, data: bytes, classes: Sequence[str]) -> "EvaluationReport":
        """Parse a report. Raises `UpdateRefused` for one that no boards could have given."""
        try:
            table = json.loads(data)
            report = cls(
                Counts.from_json(table["candidate"]),
                Counts.from_json(table["release"]),
                tuple(table.get("sizes", [0] * SIZE_COUNTS)),
            )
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
        if not _are_possible(report.sizes, sum(report.release.defects.values())):
            raise UpdateRefused(site, "the counts by size are not those of its defects")
        return report

    def __add__(self, other: "EvaluationReport") -> "EvaluationReport":
        return EvaluationReport(
            self.candidate + other.candidate,
            self.release + other.release,
            tuple(map(add, self.sizes, other.sizes)),
        )


def _are_possible(sizes: tuple[int, ...], defects: int) -> bool:
    if len(sizes) != SIZE_COUNTS or not all(type(count) is int and count >= 0 for count in sizes):
        return False
    return sum(sizes[: SIZE_COUNTS // 2]) == sum(sizes[SIZE_COUNTS // 2 :]) <= defects


def total(reports: Iterable[EvaluationReport]) -> EvaluationReport:
    """The report of all these sites' boards together."""
    return reduce(add, reports)


def _scores(report: EvaluationReport) -> gate.PairedScores:
    scores = report.candidate.average_precision(), report.release.average_precision()
    return gate.PairedScores(report.candidate.defects, *scores)


def judge(
    reports: Mapping[str, EvaluationReport],
    classes: Sequence[str],
    rules: gate.Rules,
    shortfall: gate.Shortfall,
) -> gate.Finding:
    """The gate's finding on a candidate that has these classes."""

    def pool(some: Iterable[EvaluationReport]) -> tuple[gate.PairedScores, list[str]]:
        return gate.among(_scores(total(some)), classes)

    finding = gate.judge(reports, lambda some: pool(some)[0], rules, shortfall)
    return gate.with_lost_classes(finding, pool(reports.values())[1])


def accuracy(report: EvaluationReport) -> Accuracy:
    """A report's scores by class, for the record."""
    scores = _scores(report)
    defects = {name: count for name, count in scores.defects.items() if count}
    return Accuracy(
        defects=defects,
        candidate={name: round(scores.candidate.get(name, 0.0), 4) for name in defects},
        release={name: round(scores.release.get(name, 0.0), 4) for name in defects},
    )
