"""Opens rounds, responds to sites and makes releases. Each step is saved before it is sent."""

import logging
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from aggregator.proposals import answers_for, forget_heard_answers
from aggregator.records import Records
from aggregator.rounds.naming import NamingRounds
from aggregator.rounds.opening import round_for_offer, round_if_due
from aggregator.rounds.phases import Context, end
from aggregator.rounds.record import Offer, RoundRecord
from aggregator.rounds.running_round import RunningRound
from aggregator.state import CatchUp
from federation.errors import FederationError
from federation.wire.endpoint import Endpoint
from federation.wire.fields import Message, Stage, lane_of
from federation.wire.messages import Reply, RoundStatus, SiteStatus
from models.folder import Manifest, ModelFolder
from service.job import Job, JobFailed, JobInterrupted

log = logging.getLogger(__name__)

RECENT_ROUNDS = 10
MAX_LOST_NUMBERS = 1_000_000
STAGES: dict[str, Stage] = {"training": "training", "judging": "judging"}


class Coordinator:
    def __init__(self, context: Context, records: Records, endpoint: Endpoint) -> None:
        self._context = context
        self._config, self._fleet, self.registry = context.config, context.fleet, context.registry
        self._records = records
        self._endpoint = endpoint
        self._recent = records.rounds(RECENT_ROUNDS)
        self._saved_release = self.registry.release.message.sequence
        self._counted_bytes = self._bytes()
        # The schedule counts from the last round, so that restarts cannot put it off for ever.
        last = max([self.registry.release.time, *(r.ended or 0 for r in self._recent)])
        self._idle_since = time.monotonic() - max(0.0, time.time() - last)
        self._running: RunningRound[RoundRecord] | None = None
        self.naming = NamingRounds(context, endpoint, self._save)
        self._class_export: tuple[tuple[str, ...], Job[Path]] | None = None
        self._append_by = 0.0
        self.problem: str | None = None
        self._resume()
        self._repeat_lost_rollback(())

    def _resume(self) -> None:
        state, strategy = self.registry.state, repr(self._config.strategy)
        unfinished = [record for record in self._recent[:1] if record.phase != "ended"]
        if state.strategy != strategy:
            state.strategy = strategy
            self.registry.restart_from(state.global_model.weights)
            for record in unfinished:
                end(record, "abandoned", "the strategy was changed")
            self._save(*unfinished)
        elif unfinished and (reason := self._why_not_resumed(unfinished[0])):
            end(unfinished[0], "abandoned", reason)
            state.offer = state.offer or unfinished[0].offer
            state.round_requested |= not unfinished[0].offer
            self._save(*unfinished)
        elif unfinished:
            record = unfinished[0]
            log.info("Round %d resumes: %s", record.number, record.phase)
            try:
                self._running = RunningRound(self._context, self._endpoint, record)
            except FederationError as error:
                end(record, "abandoned", f"the global model is reset, because {error}")
                self.registry.return_to_release()
                self._save(record)

    def _why_not_resumed(self, record: RoundRecord) -> str | None:
        if record.summing:
            return "the aggregator restarted during a secure sum; the round is tried again"
        asked = {"training": record.request.secure, "judging": record.secure_scoring}
        secure = self._config.privacy.secure_aggregation
        if record.phase in asked and bool(asked[record.phase]) != secure:
            return "privacy.secure_aggregation was changed; the round is tried again"
        return None

    def _bytes(self) -> tuple[int, int]:
        return self._endpoint.bytes_received.total(), self._endpoint.bytes_sent.total()

    def _save(self, *rounds: RoundRecord) -> None:
        received, sent = self._bytes()
        if self._running:
            self._running.record.bytes_received += received - self._counted_bytes[0]
            self._running.record.bytes_sent += sent - self._counted_bytes[1]
            rounds = (*rounds, self._running.record)
        self._counted_bytes = received, sent
        for record in rounds:
            if record.phase == "ended":
                record.ended = record.ended or time.time()
        release = self.registry.release
        new = [release] if release.message.sequence > self._saved_release else []
        self._records.save(self.registry.state, *rounds, *new)
        self._saved_release = release.message.sequence
        if self._running and self._running.record.phase == "ended":
            self._running, self._idle_since = None, time.monotonic()
            self._tidy_if_idle()

    def _tidy_if_idle(self) -> None:
        if not self._open_rounds:
            self.registry.tidy(self._config.keep_releases)

    @property
    def _open_rounds(self) -> list[RunningRound[Any]]:
        return [running for running in (self._running, self.naming.running) if running]

    @property
    def _last_round(self) -> int:
        return max(self._recent[0].number if self._recent else 0, self.registry.state.lost_round)

    def catch_up(self) -> None:
        """Ask the sites for their numbers, as after a restore, when the records were lost."""
        state = self.registry.state
        state.catch_up = CatchUp(
            release=self.registry.last_sequence,
            round=self._last_round,
            naming_round=state.naming.last_round,
        )
        self._save()
        self.sync_sites(self._fleet.roster.keys, roll_call=True)

    def _skip_lost_numbers(self, site: str, status: SiteStatus) -> None:
        """After a restore, continue above the release and round numbers that a site has seen.

        Each site's numbers are accepted once, and by a bounded step, so that a faulty site cannot
        exhaust the counters.
        """
        registry, state = self.registry, self.registry.state
        start = state.catch_up
        if start is None or site in start.heard:
            return
        start.heard += (site,)
        if 0 < status.release - start.release <= MAX_LOST_NUMBERS:
            log.info("%s has seen release %d; new ones come after it", site, status.release)
            state.lost_release = max(state.lost_release, status.release)
            self._repeat_lost_rollback(status.withdrawn)
            if start.release < registry.release.message.sequence <= status.release:
                registry.renumber(f"renumbered, as {site} saw release {status.release} earlier")
        if 0 < status.round - start.round <= MAX_LOST_NUMBERS:
            state.lost_round = max(state.lost_round, status.round)
            if self._running and self._running.record.number <= status.round:
                self._running.abandon(f"{site} saw a round of this number before the restore")
                state.round_requested = True
        if 0 < status.naming_round - start.naming_round <= MAX_LOST_NUMBERS:
            self.naming.abandon(f"{site} saw a round of this number before the restore")
            state.naming.last_round = max(state.naming.last_round, status.naming_round)
        self._save()

    def _repeat_lost_rollback(self, withdrawn: Sequence[str]) -> None:
        """After a restore, leave a release that the fleet was rolled back from since the backup."""
        if target := self.registry.recall_withdrawn(withdrawn):
            self.roll_back(target.message.sequence, "a rollback from before the restore")

    def behind(self) -> str | None:
        """An alarm's text if a site has seen higher numbers, as it then ignores the new ones."""
        release, number = self.registry.last_sequence, self._last_round
        for site in self._fleet.online():
            status = self._fleet.status(site)
            in_sums = status.naming_round > self.registry.state.naming.last_round
            if status.release > release or status.round > number or in_sums:
                return (
                    f"{site} has seen release {status.release} and round {status.round}, but this "
                    f"aggregator is at {release} and {number}. If its state_dir is new or an old "
                    "copy, run `fedaoi fleet catch-up`."
                )
        return None

    def may_serve(self, site: str, digest: str) -> bool:
        jobs = self.registry.release.message, *(each.task(site) for each in self._open_rounds)
        return any(blob.sha256 == digest for job in jobs if job for blob in job.blobs)

    def sync_sites(self, sites: Iterable[str], roll_call: bool = False) -> None:
        """Send each site the round's status, and repeat any release or request that it lacks."""
        release, running = self.registry.release.message, self._running
        for site in sites:
            round_status = RoundStatus(
                round=self._last_round,
                stage=STAGES.get(running.record.phase) if running else None,
                results=tuple(record.result_for(site) for record in self._recent),
                roll_call=roll_call,
                secure=self._config.privacy.secure_aggregation,
                answers=answers_for(site, self.registry.state, self._fleet),
                names=self.naming.names,
                naming_ended=self.naming.last_ended,
            )
            self._endpoint.send(site, round_status)
            if roll_call:
                continue
            if self._fleet.status(site).release < release.sequence:
                self._endpoint.send(site, release)
            for each in self._open_rounds:
                if task := each.message_for(site):
                    self._endpoint.send(site, task)

    def step(self, messages: Iterable[tuple[str, Message]]) -> None:
        to_sync = set()
        for site, message in messages:
            if isinstance(message, SiteStatus):
                self._skip_lost_numbers(site, message)
                self._fleet.record_status(site, message)
                if forget_heard_answers(site, message, self.registry.state):
                    self._save()
                to_sync.add(site)
            elif isinstance(message, Reply) and lane_of(message.stage) == "classifier":
                if self.naming.running:
                    self.naming.running.offer(site, message)
            elif isinstance(message, Reply):
                if not (self._running and self._running.offer(site, message)):
                    self._ignore_reply(site, message)
            else:
                for each in self._open_rounds:
                    each.receive(site, message)
        if running := self._running:
            running.drop_revoked()
            moved = running.advance()
            if moved or running.changed:
                self._save()
            to_sync |= running.changed
            running.changed.clear()
        else:
            moved = self._between_rounds()
        if self.naming.step():
            moved = True
            self._tidy_if_idle()
        self.sync_sites(self._fleet.online() if moved else filter(self._fleet.is_online, to_sync))

    def _between_rounds(self) -> bool:
        state = self.registry.state
        if state.offer and not self._class_export:
            return self._begin(round_for_offer(self._context, self._last_round + 1, state.offer))
        if state.waiting and state.waiting.offered:
            return False  # Any other release would take its place before a person had decided.
        if state.classes_requested:
            return self._append_classes()
        idle_seconds = time.monotonic() - self._idle_since
        due = round_if_due(self._context, self._last_round + 1, idle_seconds, self._recent)
        return self._begin(due)

    def _ignore_reply(self, site: str, reply: Reply) -> None:
        if reply.blob is None or not self._recent:
            return
        record = next((r for r in self._recent if r.number == reply.round), None)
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
            return  # The same reply again, as MQTT may deliver it.
        record = record or self._recent[0]
        if site not in record.ignored_replies:
            log.info("A reply from %s is ignored: %s", site, reason)
            record.ignored_replies[site] = reason
            self._save(record)

    def _begin(self, record: RoundRecord | None) -> bool:
        if record is None:
            return False
        self._counted_bytes = self._bytes()
        self._recent = [record, *self._recent][:RECENT_ROUNDS]
        try:
            self._running = RunningRound(self._context, self._endpoint, record)
        except FederationError as error:
            end(record, "abandoned", str(error))
        self._save(*([] if self._running else [record]))
        return True

    def _append_classes(self) -> bool:
        """New classes detect nothing yet and the others are unchanged, so the gate is skipped."""
        registry, state = self.registry, self.registry.state
        if self._class_export is None:
            classes = state.classes + state.classes_requested
            job = registry.start_export(registry.release_weights(classes), classes)
            self._class_export = classes, job
            self._append_by = time.monotonic() + self._config.naming.deadline_seconds
        classes, job = self._class_export
        # Stations take minutes over a new detector, so a name that is on its way goes first.
        if not job.wait(0) or (self.naming.is_under_way and time.monotonic() < self._append_by):
            return False
        self._class_export = None
        try:
            registry.append_classes(registry.models.put(ModelFolder.open(job.result())), classes)
            self.problem = None
        except (JobFailed, JobInterrupted) as error:
            self.problem = f"{', '.join(state.classes_requested)} could not be added: {error}"
            log.error("%s", self.problem)
            state.classes_requested = ()
        self._save()
        return True

    def request(self, *, round: bool = False, classes: tuple[str, ...] = ()) -> None:
        self.registry.state.round_requested |= round
        self.naming.requested |= round
        self.registry.state.classes_requested += classes
        self._save()

    def offer(self, manifest: Manifest, weights: bytes, sums: bytes | None, by: str) -> None:
        put = self.registry.store.put
        self.registry.state.offer = Offer(
            manifest=manifest, weights=put(weights), sums=put(sums) if sums else None, by=by
        )
        self._save()

    def approve(self, by: str) -> None:
        state = self.registry.state
        waiting = state.waiting
        assert waiting
        self._drop_class_export()
        state.shortfall = waiting.finding.shortfall
        release = self.registry.publish(
            waiting.model, f"approved by {by}", waiting.round, waiting.offered, waiting.own_sums
        )
        judged = [record for record in self._recent if record.number == waiting.round]
        for record in judged:
            record.outcome, record.release = "released", release.message.sequence
            record.reason += f"; approved by {by}"
        if self._running and self._running.record.phase == "judging":
            self._running.abandon("the release that it was compared with was replaced")
        self._save(*judged)
        self.sync_sites(self._fleet.online())

    def reject(self, by: str) -> None:
        waiting = self.registry.state.waiting
        assert waiting
        self.registry.state.waiting = None
        if not waiting.offered:
            if self._running and not self._running.record.offer:
                self._running.abandon(f"{by} rejected the model that it started from")
            self.registry.return_to_release()
        judged = [record for record in self._recent if record.number == waiting.round]
        for record in judged:
            record.outcome, record.reason = "refused", f"rejected by {by}"
        self._save(*judged)
        self.sync_sites(self._fleet.online())

    def settle_classifier(self, approved: bool, by: str) -> None:
        """Release the classifier that waits for a person, or drop it."""
        state = self.registry.state.naming
        waiting, state.waiting = state.waiting, None
        assert waiting
        sequence = None
        if approved:
            self.naming.abandon("the release that it was compared with was replaced")
            release = self.registry.publish_classifier(waiting.model, f"approved by {by}")
            sequence = release.message.sequence
        for judged in (each for each in state.recent if each.number == waiting.round):
            judged.outcome, judged.release = "released" if approved else "refused", sequence
            judged.reason += f"; {'approved' if approved else 'rejected'} by {by}"
        self._save()
        self.sync_sites(self._fleet.online())

    def roll_back(self, sequence: int | None, by: str) -> None:
        target = self.registry.rollback_target(sequence)
        self._drop_class_export()
        self.naming.abandon("the fleet was rolled back")
        if self._running:
            self._running.abandon("the fleet was rolled back")
        self.registry.roll_back(target, f"rolled back to release {target.message.sequence} by {by}")
        self._save()
        self.sync_sites(self._fleet.online())

    def _drop_class_export(self) -> None:
        """It was made from a release that is no longer the fleet's, and will be made again."""
        if self._class_export:
            self._class_export[1].cancel()
            self._class_export = None

    def close(self) -> None:
        self._drop_class_export()
        for running in self._open_rounds:
            running.close()
