"""The rules of rounds, which the aggregator, a station that learns alone and a study share.

- `next_step` says what to do between rounds, and `check_new_class` whether a class may be added.
- `combine` makes the next global model of the sites' updates.
- `conclude` releases the candidate that the gate has judged, holds it for a person or refuses it.

Callers bring the transport, the clock and the disk. `aggregator/rounds/training_round.py` shows a
whole round.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from federation.engine import Aggregation, GlobalModel
from federation.errors import FederationError
from federation.gate import Approval, Finding, RefusalStreak
from federation.update import Update, UpdateRefused
from federation.wire.fields import MAX_CLASSES
from federation.wire.messages import Outcome

NextStep = Literal["judge_offer", "change_network", "append_classes", "train", "wait"]


def next_step(
    *,
    offered: bool,
    other_model_waits: bool,
    network_due: bool,
    classes_requested: bool,
    round_due: bool,
) -> NextStep:
    """Choose what to do while no round is open.

    `other_model_waits` means that an offered model or a new network awaits approval. Any model
    made from the release would take its place before a person had decided, so none is made.
    """
    if offered:
        return "judge_offer"
    if other_model_waits:
        return "wait"
    if network_due:
        return "change_network"
    if classes_requested:
        return "append_classes"
    return "train" if round_due else "wait"


def combine(
    aggregation: Aggregation, updates: Iterable[Update]
) -> tuple[GlobalModel | None, list[str]]:
    """The next global model, or None if every update is refused, and the reasons for refusals.

    This is for updates that are all at hand. The aggregator adds each to the same `Aggregation` as
    it arrives.
    """
    refusals, accepted = [], False
    try:
        for update in updates:
            try:
                aggregation.add(update)
                accepted = True
            except UpdateRefused as refusal:
                refusals.append(str(refusal))
        if not accepted:
            return None, refusals
        aggregate = aggregation.finish()
        return aggregate.global_model, [*refusals, *aggregate.refused.values()]
    finally:
        aggregation.close()


@dataclass(frozen=True)
class Conclusion:
    """What becomes of a round's candidate, and of the global model."""

    outcome: Outcome
    streak: RefusalStreak

    @property
    def returns_to_release(self) -> bool:
        """Whether the global model and all optimiser state start again from the release."""
        return self.streak.exhausted


def conclude(finding: Finding, approval: Approval, streak: RefusalStreak) -> Conclusion:
    """Decide a candidate's fate, and count a refusal towards a return to the release.

    `streak` is that of the last round's conclusion, or empty if the global model was reset.
    """
    if finding.verdict == "fail":
        return Conclusion("refused", streak.after_refusal(finding.gain))
    asks = approval == "always" or (approval == "when_unsure" and finding.verdict == "abstain")
    return Conclusion(
        "awaiting_approval" if asks or finding.needs_person else "released", RefusalStreak()
    )


def check_new_class(name: str, taken: Sequence[str], reserved: Collection[str] = ()) -> None:
    """Raise FederationError unless `name` may be appended to the classes that are `taken`."""
    # Vowels and tones are combining marks in Hindi, Thai and many other scripts.
    letters = "".join(one for one in name if not unicodedata.category(one).startswith("M"))
    if len(name) > 60 or not re.fullmatch(r"\w+", letters):
        raise FederationError(
            f"{name[:80]!r} cannot name a class: use 1 to 60 letters, digits or _"
        )
    if name in taken:
        raise FederationError(f"there is already a class called {name}")
    if name in reserved:
        raise FederationError(f"{name} is kept for faults that have no class; choose another name")
    if len(taken) >= MAX_CLASSES:
        raise FederationError(f"a model can have at most {MAX_CLASSES} classes")
