"""What the protocol's messages are made of."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

MAX_BLOB_BYTES = 1 << 32
MAX_CLASSES = 200
MAX_WORD = 100

Count = Annotated[int, Field(ge=0, lt=2**53)]
Text = Annotated[str, Field(max_length=500)]
Word = Annotated[str, Field(max_length=MAX_WORD)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Stage = Literal["training", "judging", "pooling", "checking"]
Lane = Literal["detector", "classifier"]
"""Each has its own rounds, numbered apart, so that the classifier never waits for training."""
LANES: dict[Lane, tuple[Stage, Stage]] = {
    "detector": ("training", "judging"),
    "classifier": ("pooling", "checking"),
}


def lane_of(stage: Stage) -> Lane:
    return "detector" if stage in LANES["detector"] else "classifier"


MAX_LOST_SPANS = 50
LostRounds = Annotated[tuple[tuple[Count, Count], ...], Field(max_length=MAX_LOST_SPANS)]
"""The rounds that a reset has lost, as spans from the oldest, each from its first to its last."""


class Message(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True
    )

    kind: ClassVar[str]


class Blob(Message):
    """A file, named by its content. Its bytes are fetched separately, in chunks."""

    sha256: Digest
    size: int = Field(ge=1, le=MAX_BLOB_BYTES)
