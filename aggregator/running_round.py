"""One open round: asks sites, takes their answers, and moves from phase to phase."""

import logging
import time

from aggregator.phases import PHASES, Context, Exporting, Judging, Phase, Training, accepted, end
from aggregator.records import Round
from federation.errors import FederationError
from federation.rounds import next_move
from federation.wire.endpoint import Endpoint
from federation.wire.messages import Answer, Blob, Order, Standing, Trial, subject_of

log = logging.getLogger(__name__)


class RunningRound:
    """`changed` is set whenever the record must be saved before anyone is told."""

    def __init__(self, context: Context, endpoint: Endpoint, record: Round) -> None:
        self._context = context
        self._endpoint = endpoint
        self.record = record
        self.changed: set[str] = set()
        self._enter_phase()

    def _enter_phase(self) -> None:
        """After a restart the deadline runs anew, and each saved answer is pooled once more."""
        self._phase: Phase = PHASES[self.record.phase](self._context, self.record)
        self._deadline = time.monotonic() + self._context.config.rounds.deadline_seconds
        self._offers: dict[str, Answer] = {}
        for site, answer in accepted(self.record.parts).items():
            self._take(site, answer)

    def task(self, site: str) -> Order | Trial | None:
        """What this site still owes."""
        part = self.record.parts.get(site)
        if part is None or part.standing != "awaited" or isinstance(self._phase, Exporting):
            return None
        return self._phase.task(site)

    def offer(self, site: str, answer: Answer) -> bool:
        """Whether the answer is one that the round is waiting for."""
        task = self.task(site)
        if task is None or (task.round, task.stage) != (answer.round, answer.stage):
            return False
        assert not isinstance(self._phase, Exporting)
        model, subject = subject_of(task)
        if answer.fingerprint != model:
            self._settle(site, "refused", f"{site}: made for another architecture or other classes")
        elif answer.subject != subject:
            self._settle(
                site, "refused", f"{site}: stale: made from another model than the round's"
            )
        elif answer.blob is None:
            self._settle(site, "declined", answer.reason)
        elif answer.blob.size > self._phase.max_bytes:
            reason = f"announces {answer.blob.size} bytes, and the limit is {self._phase.max_bytes}"
            self._settle(site, "refused", f"{site}: {reason}")
        elif self._endpoint.store.has(answer.blob):
            self._take(site, answer)
        else:
            self._offers[site] = answer
            wanted = {offer.blob for offer in self._offers.values()}
            self._endpoint.stop_fetching(keep=wanted.__contains__)
            self._endpoint.fetch(site, answer.blob)
        return True

    def arrived(self, site: str, blob: Blob) -> None:
        answer = self._offers.get(site)
        if answer and answer.blob == blob and self.task(site):
            self._take(site, answer)

    def _take(self, site: str, answer: Answer) -> None:
        assert not isinstance(self._phase, Exporting)
        self.record.parts[site].answer = answer
        try:
            self._phase.take(site, answer)
        except FederationError as refusal:
            self._settle(site, "refused", str(refusal))
        else:
            self._settle(site, "accepted")

    def _settle(self, site: str, standing: Standing, reason: str = "") -> None:
        part = self.record.parts[site]
        part.standing, part.reason = standing, reason
        self._offers.pop(site, None)
        self.changed.add(site)
        if standing == "refused":
            log.warning("Round %d refuses %s", self.record.number, reason)

    def expel_revoked(self) -> None:
        """A revoked site's answer leaves the pool, even if it was accepted before."""
        enrolled = self._context.fleet.roster.keys
        revoked = [
            site
            for site, part in self.record.parts.items()
            if site not in enrolled and part.standing in ("awaited", "accepted")
        ]
        for site in revoked:
            self._settle(site, "refused", f"{site}: revoked")
        if revoked:
            self.close()
            self._enter_phase()

    def advance(self) -> bool:
        """Whether the round went on to another phase, or ended."""
        record, phase, before = self.record, self._phase, self.record.phase
        overdue = time.monotonic() >= self._deadline
        if isinstance(phase, Exporting):
            phase.poll(overdue)
        else:
            parts, good = record.parts, len(accepted(record.parts))
            awaited = [site for site, part in parts.items() if part.standing == "awaited"]
            move = next_move(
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
                if any(part.standing in ("declined", "refused") for part in parts.values()):
                    # A head that sites cannot work with never reaches the gate, and must not stay.
                    reason += self._context.registry.count_refusal(gain=-1)
                end(record, "abandoned", reason)
        if record.phase == before:
            return False
        self.close()
        if record.phase != "ended":
            self._enter_phase()
        return True

    def _finish(self, phase: Training | Judging) -> None:
        try:
            phase.finish()
        except FederationError as error:
            self._context.registry.reset_head()
            end(self.record, "abandoned", f"the head is reset, because {error}")

    def _stop_waiting(self) -> None:
        for part in self.record.parts.values():
            if part.standing == "awaited":
                part.standing, part.reason = "missed", "no answer before the round went on"

    def abandon(self, reason: str) -> None:
        self._stop_waiting()
        self.close()
        end(self.record, "abandoned", reason)

    def close(self) -> None:
        self._phase.close()
        self._endpoint.stop_fetching()
