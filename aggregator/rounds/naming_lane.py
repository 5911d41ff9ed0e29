"""Opens and runs rounds of sums, beside any round of training.

Such a round takes seconds, so only its number and its outcome are saved. After a restart another
opens in its place.
"""

import logging
import time
from collections.abc import Callable, Sequence
from itertools import takewhile

from aggregator.rounds.context import MAX_BACKOFF, Context
from aggregator.rounds.record import NamingOutcome, NamingRound, Participation
from aggregator.rounds.running_round import RunningRound
from federation.class_sums import NO_CONTRIBUTION
from federation.wire.endpoint import Endpoint
from federation.wire.secure_messages import MAX_COHORT
from models.errors import ModelError

log = logging.getLogger(__name__)

RECENT_OUTCOMES = 10
INSTALL_SECONDS = 30.0


class NamingLane:
    """Rounds of sums. `save` writes the state, and any new release."""

    def __init__(self, context: Context, endpoint: Endpoint, save: Callable[[], None]) -> None:
        self._context, self._endpoint, self._save = context, endpoint, save
        self._state = context.registry.state.naming
        self._ended_at = -float("inf")
        self.running: RunningRound[NamingRound] | None = None
        self.requested = False
        self.problem: str | None = None
        """An alarm's text."""
        self.delay: str | None = None
        """Why no round opens, though sites have new sums."""

    @property
    def names(self) -> tuple[str, ...] | None:
        """The classes that are pooled. An accepted name does not wait for the detector's row."""
        if not self._context.config.naming.enabled:
            return None
        state, release = self._context.registry.state, self._context.registry.release
        return tuple(sorted({*state.classes, *state.classes_requested, *release.examples}))

    @property
    def last_ended(self) -> int:
        return self.running.record.number - 1 if self.running else self._state.last_round

    @property
    def is_under_way(self) -> bool:
        """Whether a round is open, or has only just ended while some site lacks the release."""
        fleet, model = self._context.fleet, self._context.registry.release.message.model
        just_ended = time.monotonic() < self._ended_at + INSTALL_SECONDS
        return self.running is not None or (
            just_ended and any(fleet.status(site).model != model.id for site in fleet.online())
        )

    def step(self) -> bool:
        """Move on as far as possible, and say whether there is something new for all sites."""
        if (running := self.running) is None:
            return self._open_if_due()
        if running.record.origin != self._context.registry.release.origin:
            running.abandon("the fleet moved to another model")
        running.drop_revoked()
        moved = running.advance()
        if running.record.phase == "ended":
            self._conclude(running.record)
        return moved

    def abandon(self, reason: str) -> None:
        if self.running:
            self.running.abandon(reason)
            self._conclude(self.running.record)

    def _conclude(self, round: NamingRound) -> None:
        state = self._state
        if round.outcome != "abandoned":
            state.tried = round.tried
        state.recent = [NamingOutcome.of(round), *state.recent][:RECENT_OUTCOMES]
        self.running, self._ended_at = None, time.monotonic()
        self._save()

    def _open_if_due(self) -> bool:
        context, state, names = self._context, self._state, self.names
        fleet, privacy = context.fleet, context.config.privacy
        offered = {s: one for s in fleet.present() if (one := fleet.status(s).contribution)}
        changed = [s for s, one in offered.items() if one != state.tried.get(s, NO_CONTRIBUTION)]
        left = [
            site
            for site, one in state.tried.items()
            if site not in fleet.roster.keys and one != NO_CONTRIBUTION
        ]
        self.delay = None
        if not (names and (changed or left)):
            self.problem, self.requested = None, False
            return False
        if context.is_stopped and not self.requested:
            self.delay = "rounds.stop_after is reached, so sums are pooled only on request."
            return False
        pause = context.config.naming.pause_seconds * _backoff(state.recent)
        if time.monotonic() < self._ended_at + pause:
            return False
        # A site with no examples would count towards a secure sum's minimum, and hide nobody.
        asked = [site for site, one in offered.items() if one != NO_CONTRIBUTION]
        if not privacy.secure_aggregation:
            # Kept sums that were found damaged are gone from the store, and are asked for again.
            has = context.registry.store.has
            state.kept = {site: one for site, one in state.kept.items() if has(one.sums)}
            asked = [s for s in asked if s not in state.kept or state.kept[s].id != offered[s]]
        elif len(asked) < privacy.min_sites:
            self.delay = (
                f"A secure sum needs {privacy.min_sites} sites online that share examples, "
                f"and has {len(asked)}."
            )
            return False
        if not self._has_backbone():
            return False
        state.last_round += 1
        self._save()
        round = NamingRound(
            number=state.last_round,
            trigger=f"labels changed at {', '.join(changed[:5])}" if changed else f"{left[0]} left",
            names=names,
            origin=context.registry.release.origin,
            offered=offered,
            updates={site: Participation() for site in asked[:MAX_COHORT]},
        )
        log.info("%s opens: %s", round.title, round.trigger)
        self.running = RunningRound(context, self._endpoint, round)
        return True

    def _has_backbone(self) -> bool:
        try:
            self._context.registry.backbone()
        except ModelError as error:
            self.problem = f"Sites have named faults that cannot be pooled: {error}"
        else:
            self.problem = None
        return self.problem is None


def _backoff(recent: Sequence[NamingOutcome]) -> int:
    """What the pause is multiplied by. A site that keeps dropping out would otherwise be asked
    again and again."""
    incomplete = len(list(takewhile(lambda outcome: outcome.is_incomplete, recent)))
    return min(MAX_BACKOFF, 1 << incomplete)
