"""The gate for a classifier. Sites name their own examples, each while it is left out."""

from collections.abc import Sequence

import numpy as np

from federation.class_sums import MAX_EXAMPLES, Integers
from federation.gate import Finding

COLUMNS = 5
"""For each name: its examples, how many the candidate names rightly and how many wrongly, and the
same two for the release. The rest stay unknown."""
_NOISE = 2
"""So many examples may change sides by chance, however few there are."""
_STANDARD_ERRORS = 1.65
"""Among many names some always lose a little, so one name's loss must be more than chance."""


def count_row(
    name: str, by_candidate: Sequence[str | None], by_release: Sequence[str | None]
) -> list[int]:
    """The `COLUMNS` for one name's examples, from the names that each classifier gave them."""
    row = [len(by_candidate)]
    for given in (by_candidate, by_release):
        row += [given.count(name), len(given) - given.count(name) - given.count(None)]
    return row


def are_possible(counts: Integers, sites: int) -> bool:
    """Whether so many sites could have these (names, COLUMNS) counts together."""
    if counts.min(initial=0) < 0 or counts.max(initial=0) > MAX_EXAMPLES * sites:
        return False
    return bool((counts[:, 1::2] + counts[:, 2::2] <= counts[:, :1]).all())


def judge(names: Sequence[str], counts: Integers, tolerance: float) -> Finding:
    """The finding on the pooled (names, COLUMNS) counts. A wrong name cancels a right one.

    A classifier that is worse overall fails. One that is worse only for some name waits for a
    person, as a new fault may simply look like an old one.
    """
    examples, right, wrong, old_right, old_wrong = counts.T
    losses = (old_right - old_wrong) - (right - wrong)
    reason = (
        f"of {examples.sum()} examples, each left out, it names {right.sum()} rightly and "
        f"{wrong.sum()} wrongly; the model before it names {old_right.sum()} rightly and "
        f"{old_wrong.sum()} wrongly"
    )
    if losses.sum() > max(_NOISE, tolerance * examples.sum()):
        return Finding("fail", reason)
    # As in a sign test, only the examples that either missed can vary: by 1 if it gave no name,
    # and by 2 if it gave a wrong one.
    variance = 2 * examples - right - old_right + 3 * (wrong + old_wrong)
    is_worse = losses > np.maximum(_STANDARD_ERRORS * np.sqrt(variance), tolerance * examples)
    if worse := [name for name, is_so in zip(names, is_worse, strict=True) if is_so]:
        return Finding("abstain", f"it names {', '.join(worse)} less well; {reason}")
    return Finding("pass", reason)
