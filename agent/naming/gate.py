"""Which names a station's classifier may give, judged by leaving each example out."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from models.classifier import Examples, Sums
from models.classifier.leave_one_out import names_when_left_out

LEAST_EXAMPLES = 5
"""A name is used from this many examples, and this many of the station's own can hold it back."""


@dataclass(frozen=True)
class NameFinding:
    """How one name stands. `right` and `mistaken` count own examples, each left out in turn."""

    name: str
    state: Literal["in_use", "too_few", "held_back"]
    examples: int
    """The model's and the station's own together."""
    own: int
    right: int
    mistaken: dict[str, int]
    """By the other name that they got, the commonest first. The rest stayed unknown."""


def judge_names(from_model: Sums, own: Examples) -> tuple[Sums, list[NameFinding]]:
    """The sums of both together, and a finding for each of their names.

    A name that the model brings has passed its maker's gate, and needs no count here.
    """
    sums = from_model + Sums.of(own)
    given: dict[str, Counter[str | None]] = {name: Counter() for name in sums.names}
    for label, name in zip(own.labels, names_when_left_out(sums, own), strict=True):
        given[label][name] += 1

    def finding(name: str, examples: int) -> NameFinding:
        got = given[name]
        mistaken = {other: count for other, count in got.most_common() if other and other != name}
        state: Literal["in_use", "too_few", "held_back"] = "in_use"
        if got.total() >= LEAST_EXAMPLES and 2 * sum(mistaken.values()) > got.total():
            state = "held_back"
        elif examples < LEAST_EXAMPLES and name not in from_model.names:
            state = "too_few"
        return NameFinding(name, state, examples, got.total(), got[name], mistaken)

    return sums, [finding(name, count) for name, count in sums.count_by_name.items()]
