"""What is recorded of a round, of training or of sums."""

import logging
import time
from collections.abc import Iterable
from typing import ClassVar, Literal

from pydantic import BaseModel, Field

from federation.wire.fields import LANES, Blob, Lane, Stage
from federation.wire.messages import (
    ModelFiles,
    Outcome,
    Reply,
    ReplyState,
    RoundResult,
    TrainRequest,
)
from federation.wire.secure_messages import SecurePlan
from models.folder import Manifest

log = logging.getLogger(__name__)


class Participation(BaseModel):
    """What became of one site's update, or of its evaluation report."""

    state: ReplyState = "awaited"
    reason: str = ""
    reply: Reply | None = None
    correction: Blob | None = None
    share: float = 0.0


def accepted(parts: dict[str, Participation]) -> dict[str, Reply]:
    """The replies that were accepted, by site."""
    return {s: part.reply for s, part in parts.items() if part.reply and part.state == "accepted"}


class Accuracy(BaseModel):
    """By class: the hold-out's defects, and each model's AP50."""

    defects: dict[str, int]
    candidate: dict[str, float]
    release: dict[str, float]


class Offer(BaseModel):
    """A model that a person wants the fleet to move to."""

    manifest: Manifest
    weights: Blob
    sums: Blob | None = None
    by: str


class Round(BaseModel):
    """What rounds of training and rounds of sums have in common."""

    lane: ClassVar[Lane]
    number: int
    trigger: str
    phase: Stage | Literal["exporting", "ended"]
    opened: float = Field(default_factory=time.time)
    updates: dict[str, Participation] = {}
    reports: dict[str, Participation] = {}
    summing: bool = False
    """Whether the present phase's secure sum has begun. It cannot be resumed."""
    candidate: ModelFiles | None = None
    outcome: Outcome | None = None
    reason: str = ""
    release: int | None = None

    @property
    def title(self) -> str:
        """What the log calls this round."""
        return f"Round {self.number}" if self.lane == "detector" else f"Round {self.number} of sums"

    @property
    def parts(self) -> dict[str, Participation]:
        """Each asked site's part in the present phase."""
        first, second = LANES[self.lane]
        parts: dict[str, dict[str, Participation]] = {first: self.updates, second: self.reports}
        return parts.get(self.phase, {})

    def ask_for_reports(self, sites: Iterable[str]) -> None:
        self.reports = {site: Participation() for site in sorted(sites)}

    def end(self, outcome: Outcome, reason: str) -> None:
        self.phase, self.outcome, self.reason = "ended", outcome, reason
        log.info("%s: %s: %s", self.title, outcome.replace("_", " "), reason)


class RoundRecord(Round):
    """One round of training, with all that is needed to resume it."""

    lane = "detector"
    strategy: str
    request: TrainRequest
    offer: Offer | None = None
    """Where set, this is the candidate, and no site trains."""
    phase: Literal["training", "exporting", "judging", "ended"] = "training"
    ended: float | None = None
    label_revisions: dict[str, int] = {}
    samples: int = 0
    """Of a secure round: the boards of all its sites together."""
    ignored_replies: dict[str, str] = {}
    secure_scoring: SecurePlan | None = None
    baseline: ModelFiles | None = None
    """The release that the candidate is held to. A new classifier may replace it meanwhile."""
    accuracy: dict[str, Accuracy] = {}
    pooled: Accuracy | None = None
    bytes_received: int = 0
    bytes_sent: int = 0

    @property
    def own_sums(self) -> Blob | None:
        """The classifier's sums that an offered model came with."""
        return self.offer.sums if self.offer else None

    def result_for(self, site: str, waiting_round: int | None) -> RoundResult:
        """What a site is told. `waiting_round` is the one whose candidate awaits approval."""
        part = self.updates.get(site)
        return RoundResult(
            round=self.number,
            outcome=self.outcome,
            update=part.state if part else None,
            reason=part.reason[:500] if part else "",
            dropped=is_dropped(self, waiting_round),
        )


class NamingRound(Round):
    """One round of sums. It is held in memory alone."""

    lane = "classifier"
    phase: Literal["pooling", "checking", "ended"] = "pooling"
    names: tuple[str, ...]
    origin: int
    """The release's `origin` when the round opened. The sites' sums are added to that model's."""
    offered: dict[str, str]
    """By site that was present at the start: the id of its contribution."""
    tried: dict[str, str] = {}
    """What `NamingState.tried` becomes, unless the round is abandoned."""

    @property
    def missed(self) -> list[str]:
        """The sites that were asked for their sums, and dropped out."""
        return [site for site, part in self.updates.items() if part.state == "missed"]


class NamingOutcome(BaseModel):
    """What is kept of a round of sums."""

    number: int
    trigger: str
    opened: float
    ended: float = Field(default_factory=time.time)
    outcome: Outcome | None
    reason: str
    release: int | None
    left_out: dict[str, str]
    """By site: why its sums or its counts were not taken."""
    is_incomplete: bool

    @classmethod
    def of(cls, round: NamingRound) -> "NamingOutcome":
        parts = [*round.reports.items(), *round.updates.items()]
        return cls(
            **round.model_dump(include=set(cls.model_fields)),
            left_out={site: part.reason for site, part in parts if part.state != "accepted"},
            is_incomplete=round.outcome == "abandoned" or bool(round.missed),
        )


def is_dropped(round: RoundRecord | NamingOutcome, waiting_round: int | None) -> bool:
    """Whether a round's candidate was replaced, or lost to a rollback, before anyone decided."""
    return round.outcome == "awaiting_approval" and round.number != waiting_round
