"""One open round: asks sites, takes their replies, and moves from phase to phase."""

import logging
import time

from aggregator.records import RoundRecord
from aggregator.rounds.phases import (
    PHASES,
    Context,
    EvaluatePhase,
    ExportPhase,
    Phase,
    TrainPhase,
    accepted,
    end,
)
from federation.errors import FederationError
from federation.gate import Finding
from federation.rounds import next_action
from federation.wire.endpoint import Endpoint
from federation.wire.messages import (
    Blob,
    EvaluateRequest,
    Reply,
    ReplyState,
    TrainRequest,
    subject_of,
)

log = logging.getLogger(__name__)


class RunningRound:
    """`changed` holds the sites whose part has changed since the record was last saved."""

    def __init__(self, context: Context, endpoint: Endpoint, record: RoundRecord) -> None:
        self._context = context
        self._endpoint = endpoint
        self.record = record
        self.changed: set[str] = set()
        self._enter_phase()

    def _enter_phase(self) -> None:
        """After a restart the deadline runs anew, and each saved reply is pooled once more."""
        self._phase: Phase = PHASES[self.record.phase](self._context, self.record)
        self._deadline = time.monotonic() + self._context.config.rounds.deadline_seconds
        self._fetching: dict[str, Reply] = {}
        for site, reply in accepted(self.record.parts).items():
            self._take(site, reply)

    def task(self, site: str) -> TrainRequest | EvaluateRequest | None:
        """The request that this site has yet to reply to, if any."""
        part = self.record.parts.get(site)
        if part is None or part.state != "awaited" or isinstance(self._phase, ExportPhase):
            return None
        return self._phase.task(site)

    def offer(self, site: str, reply: Reply) -> bool:
        """Whether the reply is one that the round is waiting for."""
        task = self.task(site)
        if task is None or (task.round, task.stage) != (reply.round, reply.stage):
            return False
        assert not isinstance(self._phase, ExportPhase)
        model, subject = subject_of(task)
        if reply.fingerprint != model:
            self._resolve(
                site, "refused", f"{site}: made for another architecture or other classes"
            )
        elif reply.subject != subject:
            self._resolve(
                site, "refused", f"{site}: stale: made from another model than the round's"
            )
        elif reply.blob is None:
            self._resolve(site, "declined", reply.reason)
        elif reply.blob.size > self._phase.max_bytes:
            reason = f"announces {reply.blob.size} bytes, and the limit is {self._phase.max_bytes}"
            self._resolve(site, "refused", f"{site}: {reason}")
        elif self._endpoint.store.has(reply.blob):
            self._take(site, reply)
        else:
            self._fetching[site] = reply
            wanted = {offer.blob for offer in self._fetching.values()}
            self._endpoint.stop_fetching(keep=wanted.__contains__)
            self._endpoint.fetch(site, reply.blob)
        return True

    def arrived(self, site: str, blob: Blob) -> None:
        reply = self._fetching.get(site)
        if reply and reply.blob == blob and self.task(site):
            self._take(site, reply)

    def _take(self, site: str, reply: Reply) -> None:
        assert not isinstance(self._phase, ExportPhase)
        self.record.parts[site].reply = reply
        try:
            self._phase.take(site, reply)
        except FederationError as refusal:
            self._resolve(site, "refused", str(refusal))
        else:
            self._resolve(site, "accepted")

    def _resolve(self, site: str, state: ReplyState, reason: str = "") -> None:
        part = self.record.parts[site]
        part.state, part.reason = state, reason
        self._fetching.pop(site, None)
        self.changed.add(site)
        if state == "refused":
            log.warning("Round %d refuses %s", self.record.number, reason)

    def drop_revoked(self) -> None:
        """A revoked site's reply leaves the pool, even if it was accepted before."""
        enrolled = self._context.fleet.roster.keys
        revoked = [
            site
            for site, part in self.record.parts.items()
            if site not in enrolled and part.state in ("awaited", "accepted")
        ]
        for site in revoked:
            self._resolve(site, "refused", f"{site}: revoked")
        if revoked:
            self.close()
            self._enter_phase()

    def advance(self) -> bool:
        """Whether the round went on to another phase, or ended."""
        record, phase, before = self.record, self._phase, self.record.phase
        overdue = time.monotonic() >= self._deadline
        if isinstance(phase, ExportPhase):
            phase.poll(overdue)
        else:
            parts, good = record.parts, len(accepted(record.parts))
            awaited = [site for site, part in parts.items() if part.state == "awaited"]
            move = next_action(
                accepted=good,
                awaited=len(awaited),
                awaited_online=sum(map(self._context.fleet.may_be_online, awaited)),
                quorum=phase.quorum,
                overdue=overdue,
            )
            if move == "wait":
                return False
            self._stop_waiting()
            if move == "close":
                self._finish(phase)
            else:
                reason = f"{good} sites finished {before}, and the quorum is {phase.quorum}"
                failed_at_sites = any(p.state in ("declined", "refused") for p in parts.values())
                if failed_at_sites and not record.offer:
                    # A global model that sites cannot train never reaches the gate, so it is
                    # counted as refused here. Otherwise it would never be reset.
                    failed = Finding("fail", reason, gain=-1)
                    _, reason = self._context.registry.conclude(failed, "never")
                end(record, "abandoned", reason)
        if record.phase == before:
            return False
        self.close()
        if record.phase != "ended":
            self._enter_phase()
        return True

    def _finish(self, phase: TrainPhase | EvaluatePhase) -> None:
        try:
            phase.finish()
        except FederationError as error:
            self._context.registry.return_to_release()
            end(self.record, "abandoned", f"the global model is reset, because {error}")

    def _stop_waiting(self) -> None:
        for part in self.record.parts.values():
            if part.state == "awaited":
                part.state, part.reason = "missed", "no reply before the round went on"

    def abandon(self, reason: str) -> None:
        self._stop_waiting()
        self.close()
        end(self.record, "abandoned", reason)

    def close(self) -> None:
        self._phase.close()
        self._endpoint.stop_fetching()
