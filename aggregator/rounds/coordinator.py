"""Hands the sites' messages to the rounds, saves each step, and only then tells the sites."""

import time
from collections.abc import Iterable
from typing import Any

from aggregator.proposals import answers_for, forget_heard_answers
from aggregator.records import Records
from aggregator.rounds.context import Context
from aggregator.rounds.naming_lane import NamingLane
from aggregator.rounds.record import RoundRecord
from aggregator.rounds.running_round import RunningRound
from aggregator.rounds.training_lane import RECENT_ROUNDS, TrainingLane
from federation.wire.endpoint import Endpoint
from federation.wire.fields import Message, Stage, lane_of
from federation.wire.messages import Reply, RoundStatus, SiteStatus

STAGES: dict[str, Stage] = {"training": "training", "judging": "judging"}
IDLE_SECONDS = 0.2
PAUSE_SECONDS_A_SITE = 0.0005
"""Moving the rounds on looks at every site and saves the whole round. A larger fleet does that
less often, so that its cost for each message stays the same."""


class Coordinator:
    """Runs both lanes of rounds: training, and sums."""

    def __init__(self, context: Context, records: Records, endpoint: Endpoint) -> None:
        self.context, self.fleet, self.registry = context, context.fleet, context.registry
        self.records, self._endpoint = records, endpoint
        self._saved_release = self.registry.release.message.sequence
        self._counted_bytes: tuple[int, int] | None = None
        self._to_answer: set[str] = set()
        self._advance_at = 0.0
        self.seconds_to_wait = IDLE_SECONDS
        """How soon `step` should be called again if no message comes."""
        self.training = TrainingLane(context, endpoint, records.rounds(RECENT_ROUNDS), self.save)
        self.naming = NamingLane(context, endpoint, self.save)
        self.training.resume()
        if self.training.running:
            self._count_bytes(self.training.running.record)

    @property
    def _open_rounds(self) -> list[RunningRound[Any]]:
        return [running for running in (self.training.running, self.naming.running) if running]

    def step(self, messages: Iterable[tuple[str, Message]]) -> None:
        """Take in the messages, and move the rounds on if that is due."""
        for site, message in messages:
            self._receive(site, message)
        self.fleet.note_listening()
        if (pause := self._advance_at - time.monotonic()) > 0:
            self.seconds_to_wait = min(pause, IDLE_SECONDS)
            return
        self.seconds_to_wait = IDLE_SECONDS
        if running := self.training.running:
            self._to_answer |= running.changed
        moved = self.training.step(self.naming.is_under_way)
        if self.naming.step():
            moved = True
            self._tidy_if_idle()
        sites, self._to_answer = self._to_answer, set()
        self.sync_sites(self.fleet.online() if moved else filter(self.fleet.is_online, sites))
        self._advance_at = time.monotonic() + PAUSE_SECONDS_A_SITE * len(self.fleet.roster.keys)

    def _receive(self, site: str, message: Message) -> None:
        if isinstance(message, SiteStatus):
            self.fleet.record_status(site, message)
            if forget_heard_answers(site, message, self.registry.state):
                self.save()
            self._to_answer.add(site)
        elif not isinstance(message, Reply):
            for running in self._open_rounds:
                running.receive(site, message)
        elif lane_of(message.stage) == "detector":
            self.training.receive_reply(site, message)
        elif self.naming.running:
            self.naming.running.offer(site, message)

    def save(self, *rounds: RoundRecord) -> None:
        """Write the state, any new release, the open round and `rounds` in one transaction."""
        changed = {record.number: record for record in rounds}
        if running := self.training.running:
            self._count_bytes(running.record)
            changed[running.record.number] = running.record
        for record in changed.values():
            if record.phase == "ended":
                record.ended = record.ended or time.time()
        release = self.registry.release
        new = [release] if release.message.sequence > self._saved_release else []
        self.records.save(self.registry.state, *changed.values(), *new)
        self._saved_release = release.message.sequence
        if self.training.drop_if_ended():
            self._counted_bytes = None
            self._tidy_if_idle()

    def _count_bytes(self, record: RoundRecord) -> None:
        """Add the traffic since the open round was last saved."""
        totals = self._endpoint.bytes_received.total(), self._endpoint.bytes_sent.total()
        before, self._counted_bytes = self._counted_bytes or totals, totals
        record.bytes_received += totals[0] - before[0]
        record.bytes_sent += totals[1] - before[1]

    def _tidy_if_idle(self) -> None:
        if not self._open_rounds:
            self.registry.tidy(self.context.config.keep_releases)

    def sync_sites(self, sites: Iterable[str], roll_call: bool = False) -> None:
        """Send each site the round's status, and repeat any release or request that it lacks."""
        state, release, training = self.registry.state, self.registry.release.message, self.training
        for site in sites:
            round_status = RoundStatus(
                round=training.last_round,
                stage=STAGES.get(training.running.record.phase) if training.running else None,
                results=tuple(one.result_for(site, state.waiting_round) for one in training.recent),
                roll_call=roll_call,
                secure=self.context.config.privacy.secure_aggregation,
                answers=answers_for(site, state, self.fleet),
                names=self.naming.names,
                naming_ended=self.naming.last_ended,
            )
            self._endpoint.send(site, round_status)
            if roll_call:
                continue
            if self.fleet.status(site).release < release.sequence:
                self._endpoint.send(site, release)
            for running in self._open_rounds:
                if task := running.message_for(site):
                    self._endpoint.send(site, task)

    def announce(self, *rounds: RoundRecord) -> None:
        """Save a change that came from outside the rounds, and tell every site."""
        self.save(*rounds)
        self.sync_sites(self.fleet.online())

    def may_serve(self, site: str, digest: str) -> bool:
        """Whether a site needs the file of this hash for the release or for a request."""
        jobs = self.registry.release.message, *(each.task(site) for each in self._open_rounds)
        return any(blob.sha256 == digest for job in jobs if job for blob in job.blobs)

    def close(self) -> None:
        self.training.changes.cancel()
        for running in self._open_rounds:
            running.close()
