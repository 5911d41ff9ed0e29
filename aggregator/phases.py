"""The phases of a round: training, exporting, judging.

Each is built from the saved round alone, so resuming after a crash is the same as starting.
A phase changes the round and the registry in memory, and the coordinator saves them together.
"""

import logging
from dataclasses import dataclass
from functools import partial

from aggregator import ballots
from aggregator.config import AggregatorConfig
from aggregator.fleet import Fleet
from aggregator.records import Part, Round, Waiting
from aggregator.registry import Registry
from federation import gate
from federation.compression import size_limit
from federation.engine import Aggregation
from federation.rounds import share_of
from federation.wire.messages import Answer, Order, Outcome, Trial
from models.folder import ModelFolder
from models.networks.classes import class_rows
from service.job import JobFailed, JobInterrupted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Context:
    config: AggregatorConfig
    registry: Registry
    fleet: Fleet


def end(round: Round, outcome: Outcome, reason: str) -> None:
    round.phase, round.outcome, round.reason = "ended", outcome, reason
    log.info("Round %d: %s: %s", round.number, outcome.replace("_", " "), reason)


def accepted(parts: dict[str, Part]) -> dict[str, Answer]:
    return {
        s: part.answer for s, part in parts.items() if part.answer and part.standing == "accepted"
    }


class Training:
    def __init__(self, context: Context, round: Round) -> None:
        self._context, self._round = context, round
        config, registry = context.config, context.registry
        plan, head = round.order.plan, registry.head()
        self._aggregation = Aggregation(
            config.strategy,
            head,
            plan,
            config.updates.limits,
            spool_folder=config.state_dir,
            class_rows=class_rows(head.weights),
        )
        self.max_bytes = size_limit(self._aggregation.layout, plan.controls)
        self.quorum = share_of(len(round.updates), config.rounds.quorum, config.rounds.min_sites)

    def task(self, site: str) -> Order:
        correction = self._round.updates[site].correction
        return self._round.order.model_copy(update={"correction": correction})

    def take(self, site: str, answer: Answer) -> None:
        read = partial(self._context.registry.read_update, site, answer, self.max_bytes)
        self._aggregation.add(read(), read)

    def finish(self) -> None:
        round, registry, fleet = self._round, self._context.registry, self._context.fleet
        result = self._aggregation.finish(fleet.samples())
        for site, reason in result.refused.items():
            log.warning("Round %d refuses %s", round.number, reason)
            round.updates[site].standing, round.updates[site].reason = "refused", reason
        for site, share in result.shares.items():
            round.updates[site].share = share
        if len(result.shares) < self.quorum:
            reason = f"{len(result.shares)} sound updates, and the quorum is {self.quorum}"
            end(round, "abandoned", reason)
            return
        answers = accepted(round.updates)
        registry.move_head(result.head, answers)
        registry.state.label_marks |= round.label_revisions
        round.phase = "exporting"

    def close(self) -> None:
        self._aggregation.close()


class Exporting:
    TRIES = 3

    def __init__(self, context: Context, round: Round) -> None:
        self._context, self._round = context, round
        self._tries = 0
        self._start()

    def _start(self) -> None:
        registry = self._context.registry
        self._job = registry.start_export(registry.state.head.weights, registry.state.classes)
        self._tries += 1

    def poll(self, overdue: bool) -> None:
        round, registry = self._round, self._context.registry
        if not self._job.wait(0):
            if overdue:
                end(round, "abandoned", "the export outlasted the deadline")
            return
        try:
            round.candidate = registry.shelve(ModelFolder.open(self._job.result()))
        except JobInterrupted as error:
            if self._tries < self.TRIES:
                self._start()
            else:
                end(round, "abandoned", f"the export was cut short {self._tries} times: {error}")
        except JobFailed as error:
            registry.reset_head()
            end(round, "abandoned", f"the export failed, so the head is reset: {error}")
        else:
            jurors = {*self._context.fleet.online(), *accepted(round.updates)}
            round.ballots = {site: Part() for site in sorted(jurors)}
            round.phase = "judging"

    def close(self) -> None:
        self._job.cancel()


class Judging:
    max_bytes = ballots.MAX_BYTES

    def __init__(self, context: Context, round: Round) -> None:
        assert round.candidate
        self._context, self._round = context, round
        release = context.registry.release.message.model
        self._trial = Trial(round=round.number, candidate=round.candidate, release=release)
        self._ballots: dict[str, ballots.Ballot] = {}
        self.quorum = share_of(len(round.ballots), context.config.rounds.quorum, 1)

    def task(self, site: str) -> Trial:
        return self._trial

    def take(self, site: str, answer: Answer) -> None:
        assert answer.blob
        registry = self._context.registry
        data = registry.store.read(answer.blob)
        self._ballots[site] = ballots.Ballot.read(site, data, registry.state.classes)

    def finish(self) -> None:
        round, registry, config = self._round, self._context.registry, self._context.config.gate
        state = registry.state
        finding = gate.judge(self._ballots, ballots.pool, config.rules, state.shortfall)
        round.accuracy = {site: ballots.accuracy([b]) for site, b in self._ballots.items()}
        round.pooled = ballots.accuracy(list(self._ballots.values()))
        state.candidates += 1
        if finding.verdict == "fail":
            end(round, "refused", finding.reason + registry.count_refusal(finding.gain))
            return
        model = self._trial.candidate
        trusted = [ballot for site, ballot in self._ballots.items() if site != finding.overruled]
        thresholds = ballots.total(trusted).candidate.thresholds(registry.thresholds(model))
        model = registry.with_thresholds(model, thresholds)
        if gate.needs_approval(config.approval, finding):
            state.waiting = Waiting(model=model, round=round.number, finding=finding)
            state.streak = gate.Streak()
            end(round, "awaiting_approval", finding.reason)
        else:
            state.shortfall = finding.shortfall
            round.release = registry.publish(model, finding.reason, round.number).message.sequence
            end(round, "released", finding.reason)

    def close(self) -> None:
        self._ballots.clear()


Phase = Training | Exporting | Judging
PHASES: dict[str, type[Phase]] = {"training": Training, "exporting": Exporting, "judging": Judging}
