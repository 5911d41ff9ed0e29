"""What every phase of a round works with."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from aggregator.config import AggregatorConfig
from aggregator.fleet import Fleet
from aggregator.releases.registry import Registry
from federation.wire.keys import short_fingerprint
from federation.wire.secure_messages import SecurePlan

MAX_BACKOFF = 64
"""The most that the pause between rounds is multiplied by, after rounds that failed."""


@dataclass(frozen=True)
class Context:
    """The aggregator's settings, its models and its sites."""

    config: AggregatorConfig
    registry: Registry
    fleet: Fleet

    @property
    def is_stopped(self) -> bool:
        """Whether `rounds.stop_after` is reached, so that rounds open only on request."""
        stop_after = self.config.rounds.stop_after
        return stop_after is not None and self.registry.state.candidates >= stop_after

    def secure_plan(self, sites: Iterable[str], **fields: Any) -> SecurePlan | None:
        """The part of a request that invites these sites to a secure sum. None in plain rounds."""
        if not self.config.privacy.secure_aggregation:
            return None
        keys = self.fleet.roster.keys
        invited = {site: short_fingerprint(keys[site]) for site in sites if site in keys}
        return SecurePlan(invited=invited, **fields)
