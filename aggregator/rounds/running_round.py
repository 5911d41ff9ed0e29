"""One open round: asks sites, takes their replies, and moves from phase to phase."""

import logging
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from aggregator.rounds.context import Context
from aggregator.rounds.naming_round import CheckPhase, PoolPhase
from aggregator.rounds.record import Round, RoundRecord, accepted
from aggregator.rounds.secure_sum import SecureSum, without_strangers
from aggregator.rounds.training_round import EvaluatePhase, ExportPhase, TrainPhase
from federation.errors import FederationError
from federation.gate import Finding
from federation.privacy.cohort import advertised, task_id
from federation.privacy.primitives import is_signed
from federation.rounds import next_action
from federation.wire.endpoint import Endpoint
from federation.wire.fields import Blob, Message
from federation.wire.messages import Reply, ReplyState, Task, subject_of
from federation.wire.secure_messages import SumReply, SumRequest

log = logging.getLogger(__name__)

Record = TypeVar("Record", bound=Round)
AskingPhase = TrainPhase | EvaluatePhase | PoolPhase | CheckPhase
PHASES: dict[str, Callable[[Context, Any], AskingPhase | ExportPhase]] = {
    "training": TrainPhase,
    "exporting": ExportPhase,
    "judging": EvaluatePhase,
    "pooling": PoolPhase,
    "checking": CheckPhase,
}


class RunningRound(Generic[Record]):
    """Carries a round's requests and replies, and ends each phase by quorum and deadline.

    `changed` holds the sites whose part has changed since the record was last saved.
    """

    def __init__(self, context: Context, endpoint: Endpoint, record: Record) -> None:
        self._context = context
        self._endpoint = endpoint
        self.record = record
        self.changed: set[str] = set()
        self._enter_phase()

    def _enter_phase(self) -> None:
        """Start the record's phase. After a restart, this pools the saved replies again."""
        self._phase = PHASES[self.record.phase](self._context, self.record)
        self._deadline = time.monotonic() + self._context.config.deadline_seconds(self.record.lane)
        self._fetching: dict[str, Reply] = {}
        self._sum: SecureSum | None = None
        self._sum_parts = self.record.parts
        for site, reply in accepted(self.record.parts).items():
            self._take(site, reply)

    def message_for(self, site: str) -> Task | SumRequest | None:
        """What the round awaits this site's reply to, if anything."""
        return self._sum.task(site) if self._sum else self.task(site)

    def receive(self, site: str, message: Message) -> None:
        """Take a step of a secure sum or a fetched file, if it is one that the round waits for."""
        if isinstance(message, SumReply) and self._sum:
            self._sum.offer(site, message)
        elif isinstance(message, Blob):
            self._arrived(site, message)

    def task(self, site: str) -> Task | None:
        """The request that this site has yet to reply to, if any."""
        part = self.record.parts.get(site)
        if part is None or part.state != "awaited" or isinstance(self._phase, ExportPhase):
            return None
        return self._phase.task(site)

    def offer(self, site: str, reply: Reply) -> bool:
        """Take a site's reply, and say whether the round was waiting for it."""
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
        elif reply.blob is None and reply.advert is None:
            self._resolve(site, "declined", reply.reason)
        elif task.secure:
            if self._is_signed(site, task, reply):
                self._take(site, reply)
            else:
                self._resolve(site, "refused", f"{site}: sent no keys signed for this secure sum")
        elif reply.blob is None:
            self._resolve(site, "refused", f"{site}: sent keys, but the round is a plain one")
        elif reply.blob.size > self._phase.max_bytes:
            reason = f"announces {reply.blob.size} bytes, and the limit is {self._phase.max_bytes}"
            self._resolve(site, "refused", f"{site}: {reason}")
        elif self._endpoint.store.has(reply.blob):
            self._take(site, reply)
        else:
            if (earlier := self._fetching.get(site, reply).blob) and earlier != reply.blob:
                self._endpoint.cancel_fetch(site, earlier)
            self._fetching[site] = reply
            self._endpoint.fetch(site, reply.blob, self.record.lane)
        return True

    def _is_signed(self, site: str, task: Task, reply: Reply) -> bool:
        """Whether the site signed its keys. If not, all its neighbours would leave the sum."""
        key, advert = self._context.fleet.roster.keys.get(site), reply.advert
        identity = task_id(self._endpoint.public_key, task.model_dump_json())
        return bool(
            key and advert and is_signed(key, advertised(identity, site, advert), advert.signature)
        )

    def _arrived(self, site: str, blob: Blob) -> None:
        if self._sum:
            self._sum.arrived(site, blob)
        reply = self._fetching.get(site)
        if reply and reply.blob == blob and self.task(site):
            self._take(site, reply)

    def _take(self, site: str, reply: Reply) -> None:
        assert not isinstance(self._phase, ExportPhase)
        self.record.parts[site].reply = reply
        try:
            if reply.advert is None:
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
            log.warning("%s refuses %s", self.record.title, reason)

    def drop_revoked(self) -> None:
        """Take revoked sites out of the round, with any reply that was accepted before."""
        enrolled = self._context.fleet.roster.keys
        revoked = [
            site
            for site, part in self.record.parts.items()
            if site not in enrolled and part.state in ("awaited", "accepted")
        ]
        for site in revoked:
            self._resolve(site, "refused", f"{site}: revoked")
        if revoked and self._sum:
            self.abandon(f"{revoked[0]} was revoked during the secure sum")
        elif revoked:
            self.close()
            self._enter_phase()

    def advance(self) -> bool:
        """Go on to the next phase or step, or end, if it is time. Say whether that happened."""
        record, phase, before = self.record, self._phase, self.record.phase
        if before == "ended":
            return True
        overdue = time.monotonic() >= self._deadline
        if isinstance(phase, ExportPhase):
            phase.poll(overdue)
        elif self._sum:
            if self._sum.is_waiting():
                return False
            self._advance_sum(phase, self._sum)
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
            if move == "close" and any(reply.advert for reply in accepted(parts).values()):
                self._begin_sum(phase)
            elif move == "close":
                self._finish(phase)
            else:
                reason = f"{good} sites finished {before}, and the quorum is {phase.quorum}"
                if any(part.state in ("declined", "refused") for part in parts.values()):
                    self._give_up(reason)
                else:
                    record.end("abandoned", reason)
        if record.phase == before:
            return self._sum is not None
        record.summing = False
        self.close()
        if record.phase != "ended":
            self._enter_phase()
        return True

    def _begin_sum(self, phase: AskingPhase) -> None:
        replies = accepted(self.record.parts)
        try:
            task = phase.task(next(iter(replies)))
            self._sum = SecureSum(self._context, self._endpoint, task, replies)
        except FederationError as error:
            for site, reason in without_strangers(replies).items():
                self._resolve(site, "missed", reason)
            self.record.end("abandoned", str(error))
        else:
            self.record.summing = True
            self._note_leavers(self._sum)

    def _advance_sum(self, phase: AskingPhase, secure_sum: SecureSum) -> None:
        try:
            if not secure_sum.is_last_step:
                secure_sum.advance()
                return
            phase.take_sum(secure_sum.open())
        except FederationError as error:
            cause = secure_sum.last_refusal
            self._give_up(f"{error}; {cause}" if cause else str(error))
        else:
            self._finish(phase)
        finally:
            self._note_leavers(secure_sum)

    def _note_leavers(self, secure_sum: SecureSum) -> None:
        for site, reason in secure_sum.left.items():
            part = self._sum_parts[site]
            part.state, part.reason = "missed", reason

    def _give_up(self, reason: str) -> None:
        """Abandon the round, and count that as a refusal of the global model.

        A model that sites cannot train never reaches the gate, and would otherwise never be reset.
        """
        if isinstance(self.record, RoundRecord) and not self.record.offer:
            _, reason = self._context.registry.conclude(Finding("fail", reason, gain=-1), "never")
        self.record.end("abandoned", reason)

    def _finish(self, phase: AskingPhase) -> None:
        try:
            phase.finish()
        except FederationError as error:
            reason = str(error)
            if self.record.lane == "detector":
                self._context.registry.return_to_release()
                reason = f"the global model is reset, because {error}"
            self.record.end("abandoned", reason)

    def _stop_waiting(self) -> None:
        for part in self.record.parts.values():
            if part.state == "awaited":
                part.state, part.reason = "missed", "no reply before the round went on"

    def abandon(self, reason: str) -> None:
        self._stop_waiting()
        self.close()
        self.record.end("abandoned", reason)

    def close(self) -> None:
        self._phase.close()
        self._endpoint.stop_fetching(lane=self.record.lane)
