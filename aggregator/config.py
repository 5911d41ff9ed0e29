"""The aggregator's config file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from federation import gate, rounds, screening
from federation.errors import FederationError
from federation.strategies import Strategy, make_strategy
from federation.wire.fields import Lane
from federation.wire.secure_messages import MAX_COHORT
from service.broker import BrokerConfig
from service.config import ConfigPath, SecretPath, Section
from service.web import WebConfig


class RoundsConfig(Section):
    new_labels: int = Field(default=20, ge=0)
    """Open a round once the fleet has this many. 0 turns that off."""
    every_minutes: float = Field(default=0, ge=0)
    pause_seconds: float = Field(default=60, ge=0)
    stop_after: int | None = Field(default=None, ge=0)
    """Open no more rounds unasked once this many have made a candidate."""
    min_sites: int = Field(default=2, ge=1)
    fraction: float = Field(default=1.0, gt=0, le=1)
    quorum: float = Field(default=0.5, gt=0, le=1)
    deadline_seconds: float = Field(default=1800, gt=0)
    steps: int = Field(default=200, ge=1, le=1_000_000)
    learning_rate: float | None = Field(default=None, gt=0, le=1)
    change_network: bool = True
    """Whether the fleet moves to another network when its labels do not suit its own."""

    def schedule(self, min_sites: int) -> rounds.Schedule:
        every_seconds = 60 * self.every_minutes
        return rounds.Schedule(self.new_labels, every_seconds, self.pause_seconds, min_sites)


class GateConfig(Section):
    min_defects: int = Field(default=20, ge=1)
    tolerance: float = Field(default=0.0, ge=0, le=1)
    class_tolerance: float = Field(default=0.05, ge=0, le=1)
    approval: gate.Approval = "when_unsure"

    @property
    def rules(self) -> gate.Rules:
        return gate.Rules(self.min_defects, self.tolerance, self.class_tolerance)


class NamingConfig(Section):
    """Rounds of sums, which teach the fleet's classifier."""

    enabled: bool = True
    pause_seconds: float = Field(default=5, ge=0)
    deadline_seconds: float = Field(default=120, gt=0)
    tolerance: float = Field(default=0.1, ge=0, le=1)


class UpdatesConfig(Section):
    max_samples: int = Field(default=100_000, ge=1)
    sample_ratio: float = Field(default=3.0, ge=1)
    max_norm: float = Field(default=2.0, gt=0)
    norm_ratio: float = Field(default=5.0, gt=1)

    @property
    def limits(self) -> screening.Limits:
        return screening.Limits(**self.model_dump())


class SecureAggregationConfig(Section):
    secure_aggregation: bool = False
    min_sites: int = Field(default=3, ge=2, le=MAX_COHORT)
    max_boards: int = Field(default=600, ge=1, le=100_000)
    step_seconds: float = Field(default=30, gt=0)


class FleetWebConfig(WebConfig):
    port: int = Field(default=8090, ge=0, le=65535)


def _strategy(table: Any) -> Any:
    table = {"name": table} if isinstance(table, str) else table
    try:
        return make_strategy(**table) if isinstance(table, dict) else table
    except FederationError as error:
        raise ValueError(str(error)) from None


class AggregatorConfig(Section):
    state_dir: ConfigPath = Field(default=Path("state"), validate_default=True)
    model: ConfigPath | None = None
    """The first release, by default the starter. Later, `fedaoi fleet offer` changes the model."""
    signing_key: SecretPath
    sites_dir: ConfigPath
    """Holds `<site>.pub` for each enrolled site."""
    keep_releases: int = Field(default=50, ge=2)
    broker: BrokerConfig = BrokerConfig()
    rounds: RoundsConfig = RoundsConfig()
    strategy: Annotated[Strategy, BeforeValidator(_strategy)] = make_strategy()
    gate: GateConfig = GateConfig()
    naming: NamingConfig = NamingConfig()
    updates: UpdatesConfig = UpdatesConfig()
    privacy: SecureAggregationConfig = SecureAggregationConfig()
    web: FleetWebConfig = FleetWebConfig()

    @model_validator(mode="after")
    def _strategy_suits_a_sum(self) -> Self:
        if self.privacy.secure_aggregation and self.strategy.needs_single_updates:
            raise ValueError(
                f"the strategy {self.strategy.name} needs each site's own update, which "
                "privacy.secure_aggregation hides; use fedavg, fedprox, fednova, fedavgm or fedadam"
            )
        return self

    def deadline_seconds(self, lane: Lane) -> float:
        """The time that each phase of a lane's rounds may take."""
        return (self.rounds if lane == "detector" else self.naming).deadline_seconds

    @property
    def min_sites(self) -> int:
        """The sites that a round needs."""
        privacy = self.privacy
        return max(self.rounds.min_sites, privacy.min_sites if privacy.secure_aggregation else 0)
