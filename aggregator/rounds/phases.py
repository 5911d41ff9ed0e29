"""The phases of a round: training, exporting, judging.

Each is built from the saved round alone, so resuming after a crash is the same as starting.
A phase changes the round and the registry in memory, and the coordinator saves them together.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from aggregator.config import AggregatorConfig
from aggregator.fleet import Fleet
from aggregator.releases.registry import Registry
from aggregator.rounds import evaluation
from aggregator.rounds.record import Participation, Round, RoundRecord
from aggregator.state import PendingApproval
from federation import gate, lifecycle
from federation.compression import size_limit
from federation.engine import Aggregate, Aggregation
from federation.rounds import share_of
from federation.update import Update
from federation.wire.keys import short_fingerprint
from federation.wire.messages import EvaluateRequest, Outcome, Reply, TrainRequest
from federation.wire.secure_messages import MAX_COHORT, SecurePlan
from models.errors import ModelError
from models.folder import ModelFolder
from models.networks.classes import class_rows
from service.job import JobFailed, JobInterrupted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Context:
    config: AggregatorConfig
    registry: Registry
    fleet: Fleet

    def secure_plan(self, sites: Iterable[str], **fields: Any) -> SecurePlan | None:
        """None unless rounds use secure aggregation."""
        if not self.config.privacy.secure_aggregation:
            return None
        keys = self.fleet.roster.keys
        invited = {site: short_fingerprint(keys[site]) for site in sites if site in keys}
        return SecurePlan(invited=invited, **fields)


def end(round: Round, outcome: Outcome, reason: str) -> None:
    round.phase, round.outcome, round.reason = "ended", outcome, reason
    log.info("%s: %s: %s", round.title, outcome.replace("_", " "), reason)


def accepted(parts: dict[str, Participation]) -> dict[str, Reply]:
    return {s: part.reply for s, part in parts.items() if part.reply and part.state == "accepted"}


class TrainPhase:
    """Collects the sites' updates and combines them into the next global model."""

    def __init__(self, context: Context, round: RoundRecord) -> None:
        self._context, self._round = context, round
        config, registry = context.config, context.registry
        plan, global_model = round.request.plan, registry.global_model()
        self._aggregation = Aggregation(
            config.strategy,
            global_model,
            plan,
            config.updates.limits,
            spool_folder=config.state_dir,
            # A secure sum is one update, with no mix of classes to weigh by.
            class_rows=() if round.request.secure else class_rows(global_model.weights),
        )
        self.max_bytes = size_limit(self._aggregation.layout, plan.controls)
        self.quorum = share_of(len(round.updates), config.rounds.quorum, config.min_sites)

    def task(self, site: str) -> TrainRequest:
        correction = self._round.updates[site].correction
        return self._round.request.model_copy(update={"correction": correction})

    def take(self, site: str, reply: Reply) -> None:
        read = partial(self._context.registry.read_update, site, reply, self.max_bytes)
        self._aggregation.add(read(), read)

    def take_sum(self, update: Update) -> None:
        """It is screened as one site's update would be, and raises `UpdateRefused` likewise."""
        self._aggregation.add(update)
        self._round.samples = update.samples

    def finish(self) -> None:
        round, registry, fleet = self._round, self._context.registry, self._context.fleet
        result = self._aggregation.finish(fleet.samples())
        if not (round.request.secure or self._count_sites(result)):
            return
        registry.save_global_model(result.global_model, accepted(round.updates))
        registry.state.learned_revisions |= round.label_revisions
        round.phase = "exporting"

    def _count_sites(self, result: Aggregate) -> bool:
        """Record each site's part, and end the round unless enough were sound."""
        round = self._round
        for site, reason in result.refused.items():
            log.warning("Round %d refuses %s", round.number, reason)
            round.updates[site].state, round.updates[site].reason = "refused", reason
        for site, share in result.shares.items():
            round.updates[site].share = share
        if len(result.shares) < self.quorum:
            reason = f"{len(result.shares)} sound updates, and the quorum is {self.quorum}"
            end(round, "abandoned", reason)
        return len(result.shares) >= self.quorum

    def close(self) -> None:
        self._aggregation.close()


class ExportPhase:
    """Turns the global model, or an offered one, into a candidate, in a child process."""

    TRIES = 3

    def __init__(self, context: Context, round: RoundRecord) -> None:
        self._context, self._round = context, round
        self._tries = 0
        self._start()

    def _start(self) -> None:
        registry, state = self._context.registry, self._context.registry.state
        if offer := self._round.offer:
            self._job = registry.start_offer_export(offer)
        else:
            self._job = registry.start_export(state.global_model.weights, state.classes)
        self._tries += 1

    def poll(self, overdue: bool) -> None:
        round, registry = self._round, self._context.registry
        if not self._job.wait(0):
            if overdue:
                end(round, "abandoned", "the export outlasted the deadline")
            return
        try:
            exported = registry.models.put(ModelFolder.open(self._job.result()))
            round.candidate = registry.with_fleet_sums(exported, bool(round.offer), round.own_sums)
        except JobInterrupted as error:
            if self._tries < self.TRIES:
                self._start()
            else:
                end(round, "abandoned", f"the export was cut short {self._tries} times: {error}")
        except (JobFailed, ModelError) as error:
            if round.offer:
                end(round, "abandoned", f"the offered model cannot be exported: {error}")
                return
            registry.return_to_release()
            end(round, "abandoned", f"the export failed, so the global model is reset: {error}")
        else:
            self._ask_for_scores()

    def _ask_for_scores(self) -> None:
        round, context = self._round, self._context
        online = [site for site in context.fleet.online() if not context.fleet.why_excluded(site)]
        evaluators = list(dict.fromkeys([*accepted(round.updates), *online]))
        if not evaluators:
            end(round, "abandoned", "no site is online to score the candidate")
            return
        if context.config.privacy.secure_aggregation:
            del evaluators[MAX_COHORT:]
        classes = sorted({*round.request.classes, *context.registry.state.classes})
        round.secure_scoring = context.secure_plan(evaluators, classes=classes)
        round.baseline = context.registry.release.message.model
        round.ask_for_reports(evaluators)
        round.phase = "judging"

    def close(self) -> None:
        self._job.cancel()


class EvaluatePhase:
    """Collects the sites' evaluation reports and puts the candidate through the gate."""

    max_bytes = evaluation.MAX_BYTES

    def __init__(self, context: Context, round: RoundRecord) -> None:
        assert round.candidate
        self._context, self._round = context, round
        release = round.baseline or context.registry.release.message.model
        self._request = EvaluateRequest(
            round=round.number,
            candidate=round.candidate,
            release=release,
            secure=round.secure_scoring,
        )
        self._reports: dict[str, evaluation.EvaluationReport] = {}
        self.quorum = share_of(len(round.reports), context.config.rounds.quorum, 1)

    def task(self, site: str) -> EvaluateRequest:
        return self._request

    def take(self, site: str, reply: Reply) -> None:
        assert reply.blob
        registry = self._context.registry
        self._read(site, registry.store.read(reply.blob))

    def take_sum(self, report: bytes) -> None:
        """The gate sees the fleet as one site."""
        self._read("the sum", report)

    def _read(self, site: str, data: bytes) -> None:
        classes = (*self._round.request.classes, *self._context.registry.state.classes)
        self._reports[site] = evaluation.EvaluationReport.read(site, data, classes)

    def _judge(self) -> gate.Finding:
        def pool(
            reports: Sequence[evaluation.EvaluationReport],
        ) -> tuple[gate.PairedScores, list[str]]:
            return gate.among(evaluation.pool(reports), self._round.request.classes)

        rules, shortfall = self._context.config.gate.rules, self._context.registry.state.shortfall
        finding = gate.judge(self._reports, lambda reports: pool(reports)[0], rules, shortfall)
        return gate.with_lost_classes(finding, pool(list(self._reports.values()))[1])

    def finish(self) -> None:
        round, registry, config = self._round, self._context.registry, self._context.config.gate
        state = registry.state
        finding = self._judge()
        if not round.secure_scoring:
            round.accuracy = {s: evaluation.accuracy([one]) for s, one in self._reports.items()}
        round.pooled = evaluation.accuracy(list(self._reports.values()))
        if offered := round.offer is not None:
            # Its fate says nothing about the global model, so it is not counted against that.
            outcome = lifecycle.conclude(finding, config.approval, state.streak).outcome
            reason = finding.reason
        else:
            state.candidates += 1
            outcome, reason = registry.conclude(finding, config.approval)
        if outcome == "refused":
            end(round, outcome, reason)
            return
        model = self._request.candidate
        trusted = [report for site, report in self._reports.items() if site != finding.overruled]
        manifest, counts = registry.models.manifest(model), evaluation.total(trusted).candidate
        thresholds = counts.thresholds(manifest.thresholds, manifest.architecture)
        model = registry.models.with_thresholds(model, thresholds)
        if outcome == "awaiting_approval":
            state.waiting = PendingApproval(
                model=model,
                round=round.number,
                finding=finding,
                offered=offered,
                own_sums=round.own_sums,
            )
        else:
            state.shortfall = finding.shortfall
            why = f"{round.trigger}; {finding.reason}" if offered else finding.reason
            release = registry.publish(model, why, round.number, offered, round.own_sums)
            round.release, round.candidate = release.message.sequence, release.message.model
        end(round, outcome, reason)

    def close(self) -> None:
        self._reports.clear()
