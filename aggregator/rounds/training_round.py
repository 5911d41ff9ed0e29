"""A round of training, from its opening to its release. Read this file from top to bottom.

1. `open_round` draws the sites, and writes the request that they get.
2. `TrainPhase` screens their updates, and combines them into the next global model.
3. `ExportPhase` makes a candidate of that model. An offered model's round starts here.
4. `EvaluatePhase` pools the sites' scores, and releases, holds or refuses the candidate.

`RunningRound` carries a phase's requests and replies. Each phase is built from the saved round
alone, so resuming after a crash is the same as starting. A phase changes the round and the registry
in memory, and the coordinator saves them together.
"""

import logging
import random
from dataclasses import replace
from functools import partial

from aggregator.rounds import evaluation
from aggregator.rounds.context import Context
from aggregator.rounds.record import Offer, Participation, RoundRecord, accepted
from aggregator.state import Candidate, State
from federation import gate, lifecycle
from federation.compression import size_limit
from federation.engine import Aggregate, Aggregation
from federation.errors import FederationError
from federation.rounds import choose_sites, share_of
from federation.tensors import fingerprint
from federation.update import Update
from federation.wire.fields import Blob
from federation.wire.messages import EvaluateRequest, Outcome, Reply, TrainRequest
from federation.wire.secure_messages import MAX_COHORT, SecurePlan
from models.errors import ModelError
from models.folder import Manifest, ModelFolder
from models.networks.architectures import architecture_named
from models.training.network_choice import FIRST_ROUNDS, misfit_by_counts
from service.job import JobFailed, JobInterrupted

log = logging.getLogger(__name__)


def open_round(context: Context, number: int, trigger: str) -> RoundRecord:
    """Make the record of a round in which some of the ready sites train the global model."""
    registry, state, config = context.registry, context.registry.state, context.config
    ready, fraction = context.fleet.ready(), config.rounds.fraction
    if config.privacy.secure_aggregation:
        fraction = min(fraction, MAX_COHORT / len(ready))
    sites = choose_sites(ready, fraction, config.min_sites, random.SystemRandom())
    registry.repair()  # Sites could never finish fetching a damaged file of the release.
    try:
        global_model = registry.global_model()
        corrections = {s: registry.put(c) for s in sites if (c := global_model.correction(s))}
    except FederationError as error:
        log.error("The global model returns to the release, because %s", error)
        registry.return_to_release()
        corrections = {}
    per_step = config.strategy.effective_steps(2) != 1
    secure = context.secure_plan(sites, max_samples=config.privacy.max_boards, per_step=per_step)
    log.info("Round %d opens with %d sites: %s", number, len(sites), trigger)
    state.round_requested = False
    return RoundRecord(
        number=number,
        trigger=trigger,
        strategy=config.strategy.name,
        request=_train_request(context, number, state, state.global_model.weights, secure),
        updates={site: Participation(correction=corrections.get(site)) for site in sites},
        label_revisions={site: context.fleet.status(site).label_revision for site in ready},
    )


def open_round_for_offer(context: Context, number: int, offer: Offer) -> RoundRecord:
    """Make the record of a round in which nobody trains, and an offered model is judged."""
    context.registry.repair()
    context.registry.state.offer = None
    trigger = f"offered by {offer.by}"
    log.info("Round %d judges model %s, %s", number, offer.manifest.id, trigger)
    return RoundRecord(
        number=number,
        trigger=trigger,
        strategy=context.config.strategy.name,
        request=_train_request(context, number, offer.manifest, offer.weights, None),
        offer=offer,
        phase="exporting",
    )


def _train_request(
    context: Context, number: int, model: State | Manifest, weights: Blob, secure: SecurePlan | None
) -> TrainRequest:
    state, config = context.registry.state, context.config
    rate = config.rounds.learning_rate
    if state.new_network_rounds is not None and config.strategy.optimizer != "sgd":
        # A round's usual rate is for a trained model, and too low for random weights.
        rate = rate or architecture_named(state.architecture).learning_rate
    return TrainRequest(
        round=number,
        lineage=state.global_model.lineage,
        lost_rounds=state.global_model.lost_rounds,
        architecture=model.architecture,
        classes=model.classes,
        fingerprint=fingerprint(model.architecture, model.classes),
        scale=model.scale,
        framing=model.framing.model_dump(exclude_defaults=True),
        plan=config.strategy.plan(config.rounds.steps, rate),
        global_weights=weights,
        secure=secure,
    )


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
        """Take a secure sum as the round's one update. Raises `UpdateRefused`."""
        self._aggregation.add(update)
        self._round.samples = update.samples

    def finish(self) -> None:
        round, registry, fleet = self._round, self._context.registry, self._context.fleet
        result = self._aggregation.finish(fleet.samples())
        if not (round.request.secure or self._count_sites(result)):
            return
        registry.save_global_model(result.global_model, accepted(round.updates), round.number)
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
            round.end("abandoned", reason)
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
                round.end("abandoned", "the export outlasted the deadline")
            return
        try:
            exported = registry.models.put(ModelFolder.open(self._job.result()))
            round.candidate = registry.with_fleet_sums(exported, bool(round.offer), round.own_sums)
        except JobInterrupted as error:
            if self._tries < self.TRIES:
                self._start()
            else:
                round.end("abandoned", f"the export was cut short {self._tries} times: {error}")
        except (JobFailed, ModelError) as error:
            if round.offer:
                round.end("abandoned", f"the offered model cannot be exported: {error}")
                return
            registry.return_to_release()
            round.end("abandoned", f"the export failed, so the global model is reset: {error}")
        else:
            self._ask_for_scores()

    def _ask_for_scores(self) -> None:
        round, context = self._round, self._context
        online = [site for site in context.fleet.online() if not context.fleet.why_excluded(site)]
        evaluators = list(dict.fromkeys([*accepted(round.updates), *online]))
        if not evaluators:
            round.end("abandoned", "no site is online to score the candidate")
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
        """Take a secure sum of the reports. The gate then sees the fleet as one site."""
        self._read("the sum", report)

    def _read(self, site: str, data: bytes) -> None:
        classes = (*self._round.request.classes, *self._context.registry.state.classes)
        self._reports[site] = evaluation.EvaluationReport.read(site, data, classes)

    def finish(self) -> None:
        round, reports = self._round, self._reports
        if not round.secure_scoring:
            round.accuracy = {site: evaluation.accuracy(one) for site, one in reports.items()}
        total = evaluation.total(reports.values())
        round.pooled = evaluation.accuracy(total)
        rules, shortfall = self._context.config.gate.rules, self._context.registry.state.shortfall
        finding = evaluation.judge(reports, round.request.classes, rules, shortfall)
        if round.offer:
            # Refusing an offered model must not count towards the global model's refusals.
            approval = self._context.config.gate.approval
            outcome = lifecycle.conclude(finding, approval, gate.RefusalStreak()).outcome
        else:
            outcome, finding = self._conclude(finding, total)
        if outcome != "refused":
            self._put_forward(outcome, finding)
        round.end(outcome, finding.reason)

    def _conclude(
        self, finding: gate.Finding, total: evaluation.EvaluationReport
    ) -> tuple[Outcome, gate.Finding]:
        """Decide on the global model's candidate, and note whether the network suits the labels."""
        registry, state = self._context.registry, self._context.registry.state
        state.candidates += 1
        labelled = total.release.defects.keys()
        if state.new_network_rounds is None:
            named = labelled <= registry.manifest.examples.keys()
            state.misfit = misfit_by_counts(registry.manifest, total.sizes, named)
        elif state.misfit:
            state.new_network_rounds += 1
            if state.new_network_rounds < FIRST_ROUNDS:
                had = f"{state.new_network_rounds} of its first {FIRST_ROUNDS} rounds"
                return "refused", gate.Finding("fail", f"{state.architecture} has had {had}")
            known = {*labelled, *registry.release.examples}
            unlabelled = [name for name in state.classes if name not in known]
            why = f"{state.architecture}, as {state.misfit.reason}"
            finding = gate.for_new_network(finding, why, unlabelled)
        outcome, reason = registry.conclude(finding, self._context.config.gate.approval)
        return outcome, replace(finding, reason=reason)

    def _put_forward(self, outcome: Outcome, finding: gate.Finding) -> None:
        """Fit the candidate's thresholds, and release it or leave it for a person."""
        round, registry, model = self._round, self._context.registry, self._request.candidate
        trusted = [report for site, report in self._reports.items() if site != finding.overruled]
        manifest, counts = registry.models.manifest(model), evaluation.total(trusted).candidate
        thresholds = counts.thresholds(manifest.thresholds, manifest.architecture)
        candidate = Candidate(
            model=registry.models.with_thresholds(model, thresholds),
            round=round.number,
            finding=finding,
            offered=bool(round.offer),
            own_sums=round.own_sums,
            new_network=not round.offer and registry.state.new_network_rounds is not None,
            lost_rounds=() if round.offer else registry.state.global_model.lost_rounds,
        )
        if outcome == "awaiting_approval":
            registry.state.waiting = candidate
        else:
            why = f"{round.trigger}; {finding.reason}" if round.offer else finding.reason
            release = registry.publish(candidate, why).message
            round.release, round.candidate = release.sequence, release.model

    def close(self) -> None:
        self._reports.clear()
