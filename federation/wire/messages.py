"""Every message of the protocol. A message's kind, the last part of its topic, is its name.

Unknown fields are ignored, so that a field can be added without a new protocol version.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from federation.update import LocalPlan

MAX_BLOB_BYTES = 1 << 32
MAX_CLASSES = 200
MAX_BATCH = 8

Count = Annotated[int, Field(ge=0, lt=2**53)]
Text = Annotated[str, Field(max_length=500)]
Word = Annotated[str, Field(max_length=100)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
Stage = Literal["training", "judging"]
Outcome = Literal["released", "refused", "awaiting_approval", "abandoned"]
Standing = Literal["awaited", "accepted", "refused", "declined", "missed", "late"]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Blob(Message):
    sha256: Digest
    size: int = Field(ge=1, le=MAX_BLOB_BYTES)


class ModelFiles(Message):
    id: str = Field(pattern=r"^[0-9a-f]{8,64}$")
    fingerprint: Digest
    files: dict[FileName, Blob] = Field(min_length=1, max_length=16)


class Release(Message):
    sequence: Count
    model: ModelFiles
    rollback: bool = False


class Order(Message):
    """Train from these weights."""

    round: Count
    lineage: Count
    """Rises when the head is reset, which tells sites to drop their optimiser state."""
    architecture: Word
    classes: tuple[Word, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    fingerprint: Digest
    scale: float = Field(gt=0)
    plan: LocalPlan
    head: Blob
    correction: Blob | None = None

    @property
    def stage(self) -> Stage:
        return "training"

    @property
    def blobs(self) -> list[Blob]:
        return [self.head, self.correction] if self.correction else [self.head]


class Trial(Message):
    """Score these two models on the hold-out."""

    round: Count
    candidate: ModelFiles
    release: ModelFiles

    @property
    def stage(self) -> Stage:
        return "judging"

    @property
    def blobs(self) -> list[Blob]:
        return [*self.candidate.files.values(), *self.release.files.values()]


class News(Message):
    """One round as one site may know it: nothing of the others."""

    round: Count
    outcome: Outcome | None = None
    update: Standing | None = None
    reason: Text = ""


class Bulletin(Message):
    """The aggregator's answer to a status or an answer, and so its acknowledgement."""

    round: Count
    stage: Stage | None
    """What the sites are asked for in that round just now, if anything."""
    news: tuple[News, ...] = Field(default=(), max_length=20)
    roll_call: bool = False


class Status(Message):
    online: bool = True
    heartbeat_seconds: float = Field(default=10, gt=0, le=600)
    software: Word = ""
    model: Word = ""
    release: Count = 0
    """The highest release that the site has been told of."""
    round: Count = 0
    samples: Count = 0
    label_revision: Count = 0
    certificate_ends: Count = 0
    """The Unix time at which the site's TLS certificate ends, or 0 with none."""
    activity: Word = ""
    note: Text = ""
    """Why the site does not run that release, if it does not."""


class Answer(Message):
    """An update or a ballot that is ready to be fetched. With no blob, the site declines."""

    round: Count
    stage: Stage
    fingerprint: Digest
    subject: Word
    """The hash of the head that was trained from, or the id of the candidate."""
    blob: Blob | None = None
    samples: Count = 0
    steps: Count = 0
    reason: Text = ""


class Want(Message):
    sha256: Digest
    chunks: tuple[Annotated[int, Field(ge=0, lt=1 << 16)], ...] = Field(max_length=MAX_BATCH)


def subject_of(task: Order | Trial) -> tuple[str, str]:
    """The fingerprint and subject that an answer to this task must carry."""
    if isinstance(task, Order):
        return task.fingerprint, task.head.sha256
    return task.candidate.fingerprint, task.candidate.id


def kind_of(message: Message | type[Message]) -> str:
    return (message if isinstance(message, type) else type(message)).__name__.lower()


UP = {kind_of(kind): kind for kind in (Status, Answer, Want)}
DOWN = {kind_of(kind): kind for kind in (Release, Order, Trial, Bulletin, Want)}
