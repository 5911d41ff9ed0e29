"""What the aggregator keeps between rounds: the global model, the releases and what waits."""

import time

from pydantic import BaseModel, Field

from aggregator.rounds.record import NamingOutcome, Offer
from federation.gate import Finding, RefusalStreak, Shortfall
from federation.wire.fields import Blob, LostRounds
from federation.wire.messages import (
    ModelFiles,
    Release,
    Reply,
)
from models.framing import TWO_PASS, Framing
from models.training.network_choice import Misfit


class Contribution(BaseModel):
    """One site's sums from a plain round."""

    id: str
    sums: Blob


class PendingClassifier(BaseModel):
    """A classifier that a person must approve."""

    model: ModelFiles
    round: int
    reason: str


class NamingState(BaseModel):
    """What lasts from one round of sums to the next."""

    last_round: int = 0
    tried: dict[str, str] = {}
    """By site, the id of the contribution that a round last dealt with. Another opens a round."""
    kept: dict[str, Contribution] = {}
    own_sums: dict[int, Blob] = {}
    """By a release's `origin`: the sums that this model came with."""
    waiting: PendingClassifier | None = None
    recent: list[NamingOutcome] = []
    """The newest first."""


class ReleaseRecord(BaseModel):
    """One release: the message that sites get, and why it was made."""

    message: Release
    classes: tuple[str, ...]
    examples: dict[str, int] = {}
    """The classifier's names, with the number of examples of each."""
    reason: str
    round: int | None = None
    previous: int | None = None
    """Where a rollback goes by default. It skips releases that were themselves rolled back."""
    origin: int = 1
    """The release that it descends from by training: the first, or an offered model."""
    time: float = Field(default_factory=time.time)


class Candidate(BaseModel):
    """A detector that the gate has not refused. It is released, or waits for a person."""

    model: ModelFiles
    round: int
    finding: Finding
    offered: bool = False
    own_sums: Blob | None = None
    """The classifier's sums that an offered model came with."""
    new_network: bool = False
    lost_rounds: LostRounds = ()


class GlobalModelFiles(BaseModel):
    """A `GlobalModel` in the blob store."""

    weights: Blob
    memory: Blob | None = None
    controls: dict[str, Reply] = {}
    lineage: int = 0
    last_round: int = 0
    """The last round that moved any global model, whether or not a reset has lost it since."""
    lost_rounds: LostRounds = ()


class CatchUp(BaseModel):
    """Where the records stood after a restore, as sites may have seen higher numbers."""

    release: int
    round: int
    """The last release and round in the restored records."""
    naming_round: int = 0
    heard: tuple[str, ...] = ()
    """The sites that have said since then how far they got."""


class State(BaseModel):
    """What lasts from round to round. The first four fields describe the global model."""

    architecture: str
    classes: tuple[str, ...]
    scale: float
    framing: Framing = TWO_PASS
    strategy: str = ""
    global_model: GlobalModelFiles
    shortfall: Shortfall = Shortfall()
    streak: RefusalStreak = RefusalStreak()
    waiting: Candidate | None = None
    naming: NamingState = NamingState()
    candidates: int = 0
    learned_revisions: dict[str, int] = {}
    """Each site's label revision at the last round that moved the global model."""
    round_requested: bool = False
    classes_requested: tuple[str, ...] = ()
    answers: dict[str, dict[str, str | None]] = {}
    """By site and proposed name, until the site has heard: its class, or None if declined."""
    offer: Offer | None = None
    """An offered model whose round has yet to open."""
    misfit: Misfit | None = None
    """Set while the sites' labels do not suit the release's network."""
    network_due_at: int = 0
    """The number of hold-out defects from which another network may be tried."""
    new_network_rounds: int | None = None
    """While the global model has another network than the release: the rounds that it has had."""
    catch_up: CatchUp | None = None
    lost_release: int = 0
    lost_round: int = 0
    """The highest numbers that sites reported after a restore. New ones start above them."""
    lost_withdrawn: tuple[str, ...] = ()
    """The models that were withdrawn by rollbacks of which a restore has lost the record."""

    @property
    def waiting_round(self) -> int | None:
        """The round whose detector awaits approval."""
        return self.waiting.round if self.waiting else None

    def blobs(self, release: ReleaseRecord) -> list[Blob]:
        """The files that must be kept between rounds."""
        named = [
            self.global_model.weights,
            self.global_model.memory,
            *((self.offer.weights, self.offer.sums) if self.offer else ()),
            *(contribution.sums for contribution in self.naming.kept.values()),
            *self.naming.own_sums.values(),
            *(self.naming.waiting.model.files.values() if self.naming.waiting else ()),
            *(reply.blob for reply in self.global_model.controls.values()),
            *release.message.model.files.values(),
            *(self.waiting.model.files.values() if self.waiting else ()),
            self.waiting.own_sums if self.waiting else None,
        ]
        return [blob for blob in named if blob]
