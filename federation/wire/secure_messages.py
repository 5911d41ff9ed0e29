"""The messages of a secure sum. `federation.privacy` has the steps."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from federation.wire.fields import MAX_CLASSES, Blob, Count, Message, Stage, Text, Word

MAX_COHORT = 1000
"""The messages that name every site must stay within the size of one message."""
Step = Literal["share", "mask", "confirm", "unmask"]
KeyBytes = Annotated[bytes, Field(min_length=32, max_length=32)]
Signature = Annotated[bytes, Field(min_length=64, max_length=64)]
Sealed = Annotated[bytes, Field(min_length=48, max_length=48)]
SecretShare = Annotated[bytes, Field(min_length=16, max_length=16)]
SiteNames = Annotated[tuple[Word, ...], Field(max_length=MAX_COHORT)]


class _Binary(Message):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class SecurePlan(Message):
    """Makes a request's answer part of a secure sum."""

    invited: dict[Word, Word] = Field(min_length=1, max_length=MAX_COHORT)
    """The sites that were asked, each with the start of its key's fingerprint."""
    classes: tuple[Word, ...] = Field(default=(), max_length=2 * MAX_CLASSES)
    """For scoring: the classes that are counted, in their order in the vector."""
    max_samples: int = Field(default=1, ge=1)
    """For training: a site with more boards weighs no more."""
    per_step: bool = False
    """For training: whether updates are divided by their effective steps, as in FedNova."""


class Advert(_Binary):
    """A site's fresh public keys for one sum, signed so that its neighbours can check them."""

    mask_key: KeyBytes
    sealing_key: KeyBytes
    seed_hash: KeyBytes
    min_sites: int = Field(ge=2, le=MAX_COHORT)
    signature: Signature


class SumRequest(_Binary):
    """One step, as one site sees it. Dictionaries are by neighbour."""

    kind = "sum"
    round: Count
    stage: Stage
    step: Step
    absent: SiteNames = ()
    """Those of the last step's sites, or at first of the invited, that are not in this one."""
    adverts: dict[Word, Advert] = Field(default_factory=dict)
    sealed: dict[Word, Sealed] = Field(default_factory=dict)
    signatures: dict[Word, Signature] = Field(default_factory=dict)
    """To confirm: that each neighbour masked with the same sites."""
    confirmations: tuple[tuple[int, Signature], ...] = Field(default=(), max_length=MAX_COHORT)
    """To unmask: a quorum's signatures, each by its site's place among the cohort's names."""


class SumReply(_Binary):
    """A site's part in one step. With `refusal`, it has left the sum."""

    kind = "sum"
    round: Count
    stage: Stage
    step: Step
    refusal: Text = ""
    sealed: dict[Word, Sealed] = Field(default_factory=dict)
    blob: Blob | None = None
    signature: Signature | None = None
    shares: dict[Word, SecretShare] = Field(default_factory=dict)
    """Of a survivor's self mask, or of the mask key of a site that dropped out. Never both.

    Under the sender's own name is its whole seed.
    """
