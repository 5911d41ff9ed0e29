"""The aggregator's database. Each step of a round is saved in one transaction."""

import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import BaseModel, Field

from federation.gate import Finding, RefusalStreak, Shortfall
from federation.stored_names import stored_names
from federation.wire.fields import LANES, Lane, Stage
from federation.wire.messages import (
    Blob,
    ModelFiles,
    Outcome,
    Release,
    Reply,
    ReplyState,
    RoundResult,
    SiteStatus,
    TrainRequest,
)
from federation.wire.secure_messages import SecurePlan
from models.folder import Manifest
from models.framing import TWO_PASS, Framing
from service.database import Database

KEEP_ROUNDS = 1000
MIGRATIONS = [
    """
    CREATE TABLE state (id INTEGER PRIMARY KEY CHECK (id = 1), json TEXT NOT NULL);
    CREATE TABLE rounds (number INTEGER PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE releases (sequence INTEGER PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE sites (name TEXT PRIMARY KEY, seen REAL NOT NULL, json TEXT NOT NULL);
    """
]


class Participation(BaseModel):
    """What became of one site's update, or of its evaluation report."""

    model_config = stored_names(state="standing", reply="answer")

    state: ReplyState = "awaited"
    reason: str = ""
    reply: Reply | None = None
    correction: Blob | None = None
    share: float = 0.0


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

    model_config = stored_names(request="order", reports="ballots", ignored_replies="set_aside")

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
        """For the log."""
        return f"Round {self.number}" if self.lane == "detector" else f"Round {self.number} of sums"

    @property
    def parts(self) -> dict[str, Participation]:
        """Each asked site's part in the present phase."""
        first, second = LANES[self.lane]
        parts: dict[str, dict[str, Participation]] = {first: self.updates, second: self.reports}
        return parts.get(self.phase, {})

    def ask_for_reports(self, sites: Iterable[str]) -> None:
        self.reports = {site: Participation() for site in sorted(sites)}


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
        """Those that an offered model came with."""
        return self.offer.sums if self.offer else None

    def result_for(self, site: str) -> RoundResult:
        part = self.updates.get(site)
        return RoundResult(
            round=self.number,
            outcome=self.outcome,
            update=part.state if part else None,
            reason=part.reason[:500] if part else "",
        )


class NamingRound(Round):
    """One round of sums. It is held in memory alone."""

    lane = "classifier"
    phase: Literal["pooling", "checking", "ended"] = "pooling"
    names: tuple[str, ...]
    origin: int
    """That of the release, whose own sums the sites' are added to."""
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


class PendingApproval(BaseModel):
    """A candidate that a person must approve."""

    model: ModelFiles
    round: int
    finding: Finding
    offered: bool = False
    own_sums: Blob | None = None
    """Those that an offered model came with."""


class GlobalModelFiles(BaseModel):
    """A `GlobalModel` in the blob store."""

    weights: Blob
    memory: Blob | None = None
    controls: dict[str, Reply] = {}
    lineage: int = 0


class CatchUp(BaseModel):
    """After a restore, sites may have seen numbers that these records have lost."""

    release: int
    round: int
    """The last release and round in the restored records."""
    naming_round: int = 0
    heard: tuple[str, ...] = ()
    """The sites that have said since then how far they got."""


class State(BaseModel):
    """What lasts from round to round."""

    model_config = stored_names(global_model="head", learned_revisions="label_marks")

    architecture: str
    classes: tuple[str, ...]
    scale: float
    framing: Framing = TWO_PASS
    strategy: str = ""
    global_model: GlobalModelFiles
    shortfall: Shortfall = Shortfall()
    streak: RefusalStreak = RefusalStreak()
    waiting: PendingApproval | None = None
    naming: NamingState = NamingState()
    candidates: int = 0
    learned_revisions: dict[str, int] = {}
    """Each site's label revision at the last round that moved the global model."""
    round_requested: bool = False
    classes_requested: tuple[str, ...] = ()
    answers: dict[str, dict[str, str | None]] = {}
    """By site and proposed name, until the site has heard: its class, or None if declined."""
    offer: Offer | None = None
    """It waits for its round."""
    catch_up: CatchUp | None = None
    lost_release: int = 0
    lost_round: int = 0
    """The highest numbers that sites reported after a restore. New ones start above them."""
    lost_withdrawn: tuple[str, ...] = ()
    """The models that were withdrawn by rollbacks of which a restore has lost the record."""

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


class Records:
    """Another process may open these to read while the aggregator runs."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._database = Database(state_dir / "aggregator.db", MIGRATIONS)

    def checked(self) -> AbstractContextManager[None]:
        return self._database.checked()

    def state(self) -> State | None:
        text = self._database.value("SELECT json FROM state")
        return State.model_validate_json(text) if text else None

    def rounds(self, limit: int = KEEP_ROUNDS) -> list[RoundRecord]:
        """Newest first."""
        rows = self._database.read("SELECT json FROM rounds ORDER BY number DESC LIMIT ?", [limit])
        return [RoundRecord.model_validate_json(row[0]) for row in rows]

    def releases(self, limit: int = -1) -> list[ReleaseRecord]:
        """Newest first."""
        query = "SELECT json FROM releases ORDER BY sequence DESC LIMIT ?"
        return [
            ReleaseRecord.model_validate_json(row[0]) for row in self._database.read(query, [limit])
        ]

    def release_folder(self, sequence: int) -> Path:
        return self._state_dir / "releases" / str(sequence)

    def sites(self) -> dict[str, tuple[float, SiteStatus]]:
        rows = self._database.read("SELECT name, seen, json FROM sites")
        return {name: (seen, SiteStatus.model_validate_json(text)) for name, seen, text in rows}

    def save(self, state: State, *changed: RoundRecord | ReleaseRecord) -> None:
        with self._database.write() as connection:
            connection.execute("REPLACE INTO state VALUES (1, ?)", [state.model_dump_json()])
            for record in changed:
                text = record.model_dump_json()
                if isinstance(record, ReleaseRecord):
                    row = record.message.sequence, text
                    connection.execute("INSERT INTO releases VALUES (?, ?)", row)
                    continue
                connection.execute("REPLACE INTO rounds VALUES (?, ?)", (record.number, text))
                oldest = record.number - KEEP_ROUNDS
                connection.execute("DELETE FROM rounds WHERE number <= ?", [oldest])

    def save_sites(self, sites: Mapping[str, tuple[float, SiteStatus]]) -> None:
        rows = [(name, seen, status.model_dump_json()) for name, (seen, status) in sites.items()]
        with self._database.write(durable=False) as connection:
            connection.executemany("REPLACE INTO sites VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()
