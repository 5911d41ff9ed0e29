"""The `[learning]` table of a station's config."""

from typing import Literal, Self

from pydantic import Field, model_validator

from federation.class_sums import MAX_EXAMPLES
from federation.privacy.session import SitePolicy
from federation.wire.secure_messages import MAX_COHORT
from service.broker import BrokerConfig
from service.config import ConfigPath, SecretPath, Section


class HoldOutConfig(Section):
    """The boards that are never trained on, and what a new model must do on them."""

    share: float = Field(default=0.2, gt=0, le=0.5)
    max_boards: int = Field(default=200, ge=1)
    min_defects: int = Field(default=20, ge=1)
    tolerance: float = Field(default=0.01, ge=0, le=1)
    class_tolerance: float = Field(default=0.1, ge=0, le=1)


class StandaloneConfig(Section):
    """Rounds of a station that has no broker. In a federation the aggregator sets these."""

    new_labels: int = Field(default=20, ge=1)
    new_class_boards: int = Field(default=10, ge=1)
    """A new name becomes a class once this many boards are labelled with it."""
    pause_seconds: float = Field(default=60, ge=0)
    steps: int = Field(default=300, ge=1, le=100_000)
    learning_rate: float | None = Field(default=None, gt=0, le=1)


class PrivacyConfig(Section):
    """What this site demands of a federation. The aggregator cannot override any of it."""

    members_dir: ConfigPath | None = None
    require_secure_aggregation: bool = False
    min_sites: int = Field(default=3, ge=2, le=MAX_COHORT)
    new_labels: int = Field(default=10, ge=1)
    """With its counts withheld, it asks for a round at this many."""
    share_sums: bool | None = None
    """Whether the sums of its examples join the fleet's classifier. By default they do, unless the
    site requires secure aggregation, which hides little of them."""
    min_examples: int = Field(default=5, ge=1, le=MAX_EXAMPLES)
    """A class's sums leave with so many examples, and change only once so many have."""
    epsilon: float | None = Field(default=None, ge=0.01, le=100_000)
    """Turns differential privacy on, and is the budget for all rounds together."""
    delta: float = Field(default=1e-5, ge=1e-12, le=0.1)
    rounds: int = Field(default=20, ge=1, le=10_000)
    clip_norm: float = Field(default=0.001, gt=0, le=1000)

    @model_validator(mode="after")
    def _has_members_to_sum_with(self) -> Self:
        if self.require_secure_aggregation and not self.members_dir:
            raise ValueError(
                "require_secure_aggregation needs members_dir; see fedaoi provision members"
            )
        return self

    @property
    def shares_sums(self) -> bool:
        """Whether its classifier's sums leave the site.

        They are exact, so they never do under differential privacy.
        """
        wanted = not self.require_secure_aggregation if self.share_sums is None else self.share_sums
        return wanted and self.epsilon is None

    @property
    def policy(self) -> SitePolicy:
        required, noised = self.require_secure_aggregation, self.epsilon is not None
        return SitePolicy(self.members_dir, required, self.min_sites, hides_counts=noised)


class LearningConfig(Section):
    enabled: bool = True
    broker: BrokerConfig | None = None
    """With none, the station learns alone."""
    signing_key: SecretPath | None = None
    aggregator_key: ConfigPath | None = None
    heartbeat_seconds: float = Field(default=10, ge=0.1, le=600)
    approval: Literal["always", "when_unsure", "never"] = "when_unsure"
    """When a person must approve a model. Unsure: no hold-out anywhere was large enough."""
    new_boards: int = Field(default=400, ge=1)
    replay_boards: int = Field(default=200, ge=0)
    max_steps: int = Field(default=5000, ge=1)
    threads: int = Field(default=1, ge=1, le=256)
    niceness: int = Field(default=10, ge=0, le=19)
    int8: bool = True
    max_model_mb: int = Field(default=256, ge=1, le=4096)
    hold_out: HoldOutConfig = HoldOutConfig()
    alone: StandaloneConfig = StandaloneConfig()
    privacy: PrivacyConfig = PrivacyConfig()

    @model_validator(mode="after")
    def _keys_go_with_a_broker(self) -> Self:
        if self.broker and not (self.signing_key and self.aggregator_key):
            raise ValueError("a broker needs signing_key and aggregator_key; see fedaoi provision")
        if not self.broker and (self.signing_key or self.aggregator_key):
            raise ValueError("signing_key and aggregator_key need a [learning.broker] table")
        return self
