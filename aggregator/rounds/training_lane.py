"""Opens and runs rounds of training one after another, and does what is due between them."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile

from aggregator.releases.model_changes import ModelChanges
from aggregator.rounds.context import MAX_BACKOFF, Context
from aggregator.rounds.record import RoundRecord
from aggregator.rounds.running_round import RunningRound
from aggregator.rounds.training_round import open_round, open_round_for_offer
from federation import lifecycle
from federation.errors import FederationError
from federation.rounds import reason_to_open
from federation.wire.endpoint import Endpoint
from federation.wire.messages import Reply

log = logging.getLogger(__name__)

RECENT_ROUNDS = 10


def trigger_for_round(
    context: Context, idle_seconds: float, recent: Sequence[RoundRecord]
) -> str | None:
    """Why a round is due, or None. `recent` are the last rounds, newest first."""
    state, fleet = context.registry.state, context.fleet
    if context.is_stopped and not state.round_requested:
        return None
    # Abandoned rounds cost the sites time and privacy budget, so the pause doubles with each.
    abandoned = len(list(takewhile(lambda record: record.outcome == "abandoned", recent)))
    backoff = min(MAX_BACKOFF, 1 << max(0, abandoned - 1))
    schedule = context.config.rounds.schedule(context.config.min_sites)
    return reason_to_open(
        replace(schedule, pause_seconds=schedule.pause_seconds * backoff),
        ready_sites=len(fleet.ready()),
        new_labels=fleet.new_labels(state.learned_revisions),
        idle_seconds=idle_seconds,
        requested=state.round_requested,
        wanted_by_a_site=fleet.wants_round(),
        new_network=state.new_network_rounds is not None,
    )


class TrainingLane:
    """Rounds of training. `save` writes the state, the open round and any that it is given."""

    def __init__(
        self,
        context: Context,
        endpoint: Endpoint,
        recent: list[RoundRecord],
        save: Callable[..., None],
    ) -> None:
        self._context, self._endpoint, self._save = context, endpoint, save
        self._registry, self._state = context.registry, context.registry.state
        self.recent = recent
        """The last rounds, newest first."""
        self.running: RunningRound[RoundRecord] | None = None
        self.changes = ModelChanges(context.registry)
        # The schedule counts from the last round, so that restarts cannot put it off for ever.
        last = max([self._registry.release.time, *(record.ended or 0 for record in recent)])
        self._idle_since = time.monotonic() - max(0.0, time.time() - last)

    @property
    def last_round(self) -> int:
        """The highest number that a round has had."""
        return max(self.recent[0].number if self.recent else 0, self._state.lost_round)

    def resume(self) -> None:
        """After a start, go on with an unfinished round, or abandon it if it cannot be resumed."""
        state, strategy = self._state, repr(self._context.config.strategy)
        unfinished = [record for record in self.recent[:1] if record.phase != "ended"]
        if state.strategy != strategy:
            state.strategy = strategy
            self._registry.restart_from(state.global_model.weights)
            for record in unfinished:
                record.end("abandoned", "the strategy was changed")
            self._save(*unfinished)
        elif unfinished and (reason := self._why_not_resumed(record := unfinished[0])):
            record.end("abandoned", reason)
            state.offer = state.offer or record.offer
            state.round_requested |= not record.offer
            self._save(record)
        elif unfinished:
            log.info("Round %d resumes: %s", record.number, record.phase)
            try:
                self.running = RunningRound(self._context, self._endpoint, record)
            except FederationError as error:
                record.end("abandoned", f"the global model is reset, because {error}")
                self._registry.return_to_release()
                self._save(record)

    def _why_not_resumed(self, record: RoundRecord) -> str | None:
        if record.summing:
            return "the aggregator restarted during a secure sum; the round is tried again"
        asked = {"training": record.request.secure, "judging": record.secure_scoring}
        secure = self._context.config.privacy.secure_aggregation
        if record.phase in asked and bool(asked[record.phase]) != secure:
            return "privacy.secure_aggregation was changed; the round is tried again"
        return None

    def step(self, name_under_way: bool) -> bool:
        """Move on as far as possible, and say whether there is something new for all sites."""
        if running := self.running:
            running.drop_revoked()
            moved = running.advance()
            if moved or running.changed:
                self._save()
            running.changed.clear()
            return moved
        if change := self.changes.pending:
            # Stations take minutes over a new detector, so a name that is on its way goes first.
            patience = self._context.config.naming.deadline_seconds
            if name_under_way and time.monotonic() < change.started + patience:
                return False
            if finished := self.changes.finish():
                self._save()
            return finished
        return self._start_next()

    def _start_next(self) -> bool:
        context, state, number = self._context, self._state, self.last_round + 1
        trigger = trigger_for_round(context, time.monotonic() - self._idle_since, self.recent)
        waiting = state.waiting
        match lifecycle.next_step(
            offered=state.offer is not None,
            other_model_waits=waiting is not None and (waiting.offered or waiting.new_network),
            network_due=context.config.rounds.change_network and self.changes.is_network_due,
            classes_requested=bool(state.classes_requested),
            round_due=trigger is not None,
        ):
            case "judge_offer" if state.offer and context.fleet.present():
                self._begin(open_round_for_offer(context, number, state.offer))
            case "change_network":
                self.changes.start_network()
            case "append_classes":
                self.changes.start_classes()
            case "train" if trigger:
                self._begin(open_round(context, number, trigger))
        return self.last_round == number

    def _begin(self, record: RoundRecord) -> None:
        self.recent = [record, *self.recent][:RECENT_ROUNDS]
        try:
            self.running = RunningRound(self._context, self._endpoint, record)
        except FederationError as error:
            record.end("abandoned", str(error))
        self._save(record)

    def abandon(self, reason: str) -> None:
        """End the open round, if there is one. The caller saves."""
        if self.running:
            self.running.abandon(reason)

    def drop_if_ended(self) -> bool:
        """Let go of a round whose end has been saved, and say whether there was one."""
        if not (self.running and self.running.record.phase == "ended"):
            return False
        self.running, self._idle_since = None, time.monotonic()
        return True

    def receive_reply(self, site: str, reply: Reply) -> None:
        """Pass a reply to the open round, or else record why it is ignored."""
        if (self.running and self.running.offer(site, reply)) or not (reply.blob and self.recent):
            return
        record = next((r for r in self.recent if r.number == reply.round), None)
        parts = record and (record.updates if reply.stage == "training" else record.reports)
        part = parts.get(site) if parts else None
        if part is None:
            reason = f"stale: round {reply.round} did not ask this site, or is not a recent one"
        elif part.state in ("missed", "late"):
            reason = f"late: round {reply.round} had gone on from {reply.stage}"
            part.state, part.reason = "late", reason
        elif part.reply != reply:
            reason = f"repeated: the site had already replied in round {reply.round}"
        else:
            return  # MQTT may deliver the same reply twice.
        record = record or self.recent[0]
        if site not in record.ignored_replies:
            log.info("A reply from %s is ignored: %s", site, reason)
            record.ignored_replies[site] = reason
            self._save(record)
