"""Every message of the protocol. A message's `kind` is the last part of its topic.

A field with an `alias` has that name on the wire. Unknown fields are ignored,
so that a field can be added without a new protocol version.
"""

from typing import Annotated, Literal, get_args

from pydantic import Field

from federation.tensors import fingerprint
from federation.update import LocalPlan
from federation.wire.fields import (
    MAX_CLASSES,
    Blob,
    Count,
    Digest,
    LostRounds,
    Message,
    Stage,
    Text,
    Word,
)
from federation.wire.secure_messages import Advert, SecurePlan, SiteNames, SumReply, SumRequest

MAX_BATCH = 8
MAX_WITHDRAWN = 200
MAX_PROPOSALS = 20

FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
Outcome = Literal["released", "refused", "awaiting_approval", "abandoned"]
ReplyState = Literal["awaited", "accepted", "refused", "declined", "missed", "late"]


class ModelFiles(Message):
    """A model folder, as a blob for each file name."""

    id: str = Field(pattern=r"^[0-9a-f]{8,64}$")
    fingerprint: Digest
    files: dict[FileName, Blob] = Field(min_length=1, max_length=16)


class Release(Message):
    """The model that every line should run. A higher `sequence` replaces a lower one."""

    kind = "release"
    sequence: Count
    model: ModelFiles
    rollback: bool = False
    withdrawn: tuple[Word, ...] = Field(default=(), max_length=MAX_WITHDRAWN)
    """The models that rollbacks have undone, for a site that was away at the time."""
    trained_to_round: Count | None = None
    """The last round that its detector has learnt from: 0 for a first or an offered model."""
    lost_rounds: LostRounds = ()
    """The earlier rounds that it has not learnt from."""
    reissued: dict[Word, Count] = Field(default={}, max_length=MAX_WITHDRAWN)
    """By id, the newest number of each model that was released again, as a rollback does."""

    @property
    def blobs(self) -> list[Blob]:
        return list(self.model.files.values())


class TrainRequest(Message):
    """Asks a site to train from the global model's weights."""

    kind = "order"
    round: Count
    lineage: Count
    """Rises when the global model is reset, which tells sites to drop their optimiser state."""
    lost_rounds: LostRounds = ()
    """The earlier rounds that the global model has not learnt from."""
    architecture: Word
    classes: tuple[Word, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    fingerprint: Digest
    scale: float = Field(gt=0)
    framing: dict[Word, Word | int | None] = Field(default={}, max_length=8)
    """How the model is shown a picture, as in its manifest. Empty means as in format 1."""
    plan: LocalPlan
    global_weights: Annotated[Blob, Field(alias="head")]
    correction: Blob | None = None
    secure: SecurePlan | None = None

    @property
    def stage(self) -> Stage:
        return "training"

    @property
    def blobs(self) -> list[Blob]:
        return [self.global_weights, self.correction] if self.correction else [self.global_weights]


class EvaluateRequest(Message):
    """Asks a site to score two models on its hold-out."""

    kind = "trial"
    round: Count
    candidate: ModelFiles
    release: ModelFiles
    secure: SecurePlan | None = None

    @property
    def stage(self) -> Stage:
        return "judging"

    @property
    def blobs(self) -> list[Blob]:
        return [*self.candidate.files.values(), *self.release.files.values()]


class _NamingRequest(Message):
    """Asks for `length` whole numbers, which add up across sites."""

    round: Count
    names: tuple[Word, ...] = Field(max_length=2 * MAX_CLASSES)
    """The classes, in the order of the answer's rows."""
    length: Count
    secure: SecurePlan | None = None


class PoolRequest(_NamingRequest):
    """Asks a site for the sums of the examples that it shares."""

    kind = "pool"
    sums_format: Count
    """Sums of another format are of other features, and must not be added."""

    @property
    def stage(self) -> Stage:
        return "pooling"

    @property
    def blobs(self) -> list[Blob]:
        return []


class CheckRequest(_NamingRequest):
    """Asks a site how two classifiers name those examples. Each has only its manifest and sums."""

    kind = "check"
    candidate: ModelFiles
    release: ModelFiles

    @property
    def stage(self) -> Stage:
        return "checking"

    @property
    def blobs(self) -> list[Blob]:
        return [*self.candidate.files.values(), *self.release.files.values()]


NamingTask = PoolRequest | CheckRequest
Task = TrainRequest | EvaluateRequest | NamingTask


class RoundResult(Message):
    """A round's outcome and what became of one site's update. It names no other site."""

    round: Count
    outcome: Outcome | None = None
    update: ReplyState | None = None
    reason: Text = ""
    dropped: bool = False
    """Whether its candidate awaited approval, and no longer does although it was not released."""


class RoundStatus(Message):
    """The aggregator's response to a `SiteStatus` or a `Reply`, which it thus acknowledges."""

    kind = "bulletin"
    round: Count
    stage: Stage | None
    """What the sites are asked for in that round just now, if anything."""
    results: Annotated[tuple[RoundResult, ...], Field(alias="news", max_length=20)] = ()
    roll_call: bool = False
    """Asks for a `SiteStatus` now, without waiting for the next heartbeat."""
    secure: bool = False
    """Whether rounds use secure aggregation, so that heartbeats need no counts."""
    answers: dict[Word, Word | None] = Field(default={}, max_length=MAX_PROPOSALS)
    """To this site's proposals: the class that each has become, or None if it was declined."""
    names: tuple[Word, ...] | None = Field(default=None, max_length=2 * MAX_CLASSES)
    """The classes whose sums the fleet pools, if it pools any."""
    naming_ended: Count = 0
    """The last round of sums that has ended."""


class SiteStatus(Message):
    """A site's heartbeat."""

    kind = "status"
    online: bool = True
    heartbeat_seconds: float = Field(default=10, gt=0, le=600)
    software: Word = ""
    model: Word = ""
    release: Count = 0
    """The highest release that the site has been told of."""
    withdrawn: tuple[Word, ...] = Field(default=(), max_length=MAX_WITHDRAWN)
    """As in that release, for an aggregator that has lost the record of a rollback."""
    round: Count = 0
    samples: Count = 0
    label_revision: Count = 0
    certificate_ends: Count = 0
    """The Unix time at which the site's TLS certificate ends, or 0 with none."""
    activity: Word = ""
    note: Text = ""
    """Why the site does not run that release, if it does not."""
    instance: Word = ""
    """Random for each start. Two that alternate are two machines with the same keys."""
    flapping: bool = False
    """The site's connection to the broker keeps dropping."""
    secure_sums: Literal["unable", "able", "required"] = "unable"
    hides_counts: bool = False
    """If so, `samples` says only whether there are any, and `label_revision` is 0."""
    has_new_labels: bool = False
    """Whether it has enough new labels to want a round."""
    proposals: tuple[Word, ...] = Field(default=(), max_length=MAX_PROPOSALS)
    """Names of new faults that the site's admin chose to send, until each has its answer."""
    contribution: Word = ""
    """An id that changes with the sums that the site shares. Empty if it cannot yet say."""
    naming_round: Count = 0


class Reply(Message):
    """Announces an update or an evaluation report. With no blob or advert, the site declines."""

    kind = "answer"
    round: Count
    stage: Stage
    fingerprint: Digest
    subject: Word
    """The hash of the global weights that were trained from, or the id of the candidate."""
    blob: Blob | None = None
    samples: Count = 0
    steps: Count = 0
    reason: Text = ""
    advert: Advert | None = None
    """In place of `blob`, for a secure sum: the site has its result, and these are its keys."""
    strangers: SiteNames = ()
    """The invited sites that it has not accepted as members."""
    contribution: Word = ""
    """To a `PoolRequest`: the id of these sums."""


class ChunkRequest(Message):
    """Asks for some chunks of a blob, by index."""

    kind = "want"
    sha256: Digest
    chunks: tuple[Annotated[int, Field(ge=0, lt=1 << 16)], ...] = Field(max_length=MAX_BATCH)


def subject_of(task: Task) -> tuple[str, str]:
    """The fingerprint and subject that a reply to this task must carry."""
    if isinstance(task, TrainRequest):
        return task.fingerprint, task.global_weights.sha256
    if isinstance(task, PoolRequest):
        return fingerprint("sums", task.names), str(task.sums_format)
    return task.candidate.fingerprint, task.candidate.id


UP: dict[str, type[Message]] = {
    each.kind: each for each in (SiteStatus, Reply, SumReply, ChunkRequest)
}
DOWN: dict[str, type[Message]] = {
    each.kind: each for each in (Release, *get_args(Task), RoundStatus, SumRequest, ChunkRequest)
}
