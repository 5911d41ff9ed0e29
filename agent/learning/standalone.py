"""Learning with no broker: a federation of one, judged on the station's own hold-out."""

import logging
import math
import shutil
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from agent.learning import jobs
from agent.learning.job_runner import Cancelled, JobRunner, entry_for
from agent.learning.network_change import ROUNDS_OF_STEPS, Misfit, misfit_of, train_new_network
from agent.learning.offers import OFFERED, copy_model
from agent.learning.own_names import OwnNames
from agent.learning.selection import split
from boards.class_names import tidy
from federation import gate, lifecycle
from federation.errors import FederationError
from federation.rounds import Schedule, reason_to_open
from federation.state_migration import RenamedState
from federation.update import LocalPlan
from federation.wire.messages import Outcome, RoundResult
from fileio.atomic import write_atomically
from fileio.state_file import StateFile
from models.classifier import Sums
from models.errors import ModelError
from models.folder import WEIGHTS, Manifest, ModelFolder
from models.inspector import RESERVED_LABELS
from service.job import JobFailed

log = logging.getLogger(__name__)

KEEP_ROUNDS = 10
RETRY_SECONDS = 60
_AN_OFFER = "an offer"
_NEW_NETWORK = "a change of network"
_GROWTH_TO_TRY_AGAIN = 1.5


class _State(RenamedState):
    renamed_keys: ClassVar = {"head_of": "trained_from", "news": "results"}

    learned: int = 0
    lineage: int = 0
    trained_from: str = ""
    """The live model that the saved global weights descend from. They are void for any other."""
    streak: gate.RefusalStreak = gate.RefusalStreak()
    results: tuple[RoundResult, ...] = ()
    requested: bool = False
    classes_requested: tuple[str, ...] = ()
    network_due_at: int = 0
    """The number of labelled defects from which another network may be tried again."""


class StandaloneLearner:
    def __init__(self, runner: JobRunner) -> None:
        self._runner = runner
        self._slots = runner.slots
        self._state_file = StateFile(runner.folder / "alone.json", _State())
        self._lock = threading.Lock()
        self._global_weights = runner.folder / "head.safetensors"
        self._rules = gate.Rules(runner.config.hold_out.min_defects)
        self._problem: str | None = None
        self._own_names = OwnNames(runner)
        self._misfit: Misfit | None = None
        self._misfit_for: tuple[str, int] | None = None

    def contributed(self, model: Manifest) -> Sums:
        """This station's share of a model's sums."""
        return self._own_names.share_of(model)

    def _change(self, **fields: object) -> None:
        with self._lock:
            self._state_file.change(**fields)

    def run(self, stop: threading.Event) -> None:
        config = self._runner.config.alone
        schedule = Schedule(config.new_labels, pause_seconds=config.pause_seconds)
        idle_since = time.monotonic()
        while not stop.wait(0.5):
            try:
                state = self._state_file.value
                revision, boards, _ = self._runner.label_counts()
                misfit = self._present_misfit(revision)
                if (offered := self._runner.folder / OFFERED).exists():
                    self._judge_offer(offered, stop)
                elif self._runner.cannot_train or self._other_kind_waits():
                    pass
                elif misfit and misfit.defects >= state.network_due_at:
                    self._change_network(misfit, stop)
                elif state.classes_requested:
                    self._append_classes(state.classes_requested, stop)
                elif names := self._ready_proposals():
                    self._take_up(names)
                elif reason_to_open(
                    schedule,
                    ready_sites=min(boards, 1),
                    new_labels=revision - state.learned,
                    idle_seconds=time.monotonic() - idle_since,
                    requested=state.requested,
                ):
                    self._round(stop)
                    idle_since = time.monotonic()
                self._problem = None
            except Cancelled:
                return
            except Exception as error:
                self._problem = f"Learning failed, and will be tried again: {error}"
                log.error("%s", self._problem)
                stop.wait(RETRY_SECONDS)

    def _round(self, stop: threading.Event) -> None:
        runner, state, live = self._runner, self._state_file.value, self._slots.live
        config, manifest, resets = runner.config, live.manifest, self._slots.state.resets
        number = state.results[0].round + 1 if state.results else 1
        base = f"{manifest.id}-{resets}"
        resumes = state.trained_from == base and self._global_weights.exists()
        job, revision = runner.train_job(
            self._global_weights if resumes else live.path / WEIGHTS,
            jobs.ModelSpec(
                manifest.architecture, manifest.classes, manifest.scale, manifest.framing
            ),
            LocalPlan(steps=config.alone.steps, learning_rate=config.alone.learning_rate),
            round_number=number,
            lineage=f"alone{state.lineage}-{resets}",
            learned=state.learned,
        )
        if not job.samples:  # every label waits for its name to become a class
            self._change(learned=revision, requested=False)
            return
        # If this round fails, the next starts from the live model, in case these weights caused it.
        self._change(trained_from="")
        path, source = self._slots.new_folder(), f"round {number}"
        runner.train(source, partial(jobs.make_model, job, live, path), stop)
        self._own_names.add_to(path, live, stop)
        finding = runner.validate(path, self._rules, stop)
        write_atomically(self._global_weights, (path / WEIGHTS).read_bytes())
        conclusion = lifecycle.conclude(
            finding, config.approval, state.streak if resumes else gate.RefusalStreak()
        )
        outcome = self._apply(conclusion.outcome, path, source, finding, manifest.id)
        result = RoundResult(
            round=number, outcome=outcome, update="accepted", reason=finding.reason
        )
        self._change(
            learned=revision,
            requested=False,
            results=(result, *state.results)[:KEEP_ROUNDS],
            streak=conclusion.streak,
            trained_from="" if conclusion.returns_to_release or outcome == "released" else base,
            lineage=state.lineage + conclusion.returns_to_release,
        )

    def _present_misfit(self, revision: int) -> Misfit | None:
        """Looked at again only when the labels or the model have changed."""
        manifest = self._slots.live.manifest
        if self._misfit_for != (manifest.id, revision):
            station, share = self._runner.station, self._runner.config.hold_out.share
            boards = split(station.labelled_boards(), share, 0).training
            self._misfit = misfit_of(manifest, [board.sample for board in boards])
            self._misfit_for = manifest.id, revision
        return self._misfit

    def _change_network(self, misfit: Misfit, stop: threading.Event) -> None:
        """Unless it goes live and stays, the next try waits for half as many defects again."""
        runner, live, config = self._runner, self._slots.live, self._runner.config
        job, revision = runner.train_job(
            live.path / WEIGHTS,
            misfit.design,
            LocalPlan(steps=min(ROUNDS_OF_STEPS * config.alone.steps, config.max_steps)),
            round_number=0,
            lineage="new",
            learned=0,
        )
        path = self._slots.new_folder()
        try:
            runner.train(misfit.design.architecture, partial(train_new_network, job, path), stop)
            self._own_names.add_to(path, live, stop)
            finding = _explained(runner.validate(path, self._rules, stop), misfit, live.manifest)
        except JobFailed as error:
            finding = gate.Finding("fail", str(error))
        outcome = lifecycle.conclude(finding, config.approval, gate.RefusalStreak()).outcome
        if self._apply(outcome, path, _NEW_NETWORK, finding, live.manifest.id) != "refused":
            self._change(learned=revision, requested=False)
        self._change(network_due_at=math.ceil(_GROWTH_TO_TRY_AGAIN * misfit.defects))

    def _ready_proposals(self) -> list[str]:
        """The new names with enough examples. None while a new model would have to wait."""
        if self._slots.state.pinned or self._slots.state.waiting:
            return []
        least = self._runner.config.alone.new_class_boards
        proposals = self._runner.station.proposals("proposed")
        return [name for name, boards in proposals.items() if boards >= least]

    def _take_up(self, names: list[str]) -> None:
        """All in one new model. Once only, so that a rollback past a class is not undone."""
        for name in names:
            try:
                self.add_class(name)
            except FederationError as error:
                log.warning("%s cannot become a class: %s", name, error)
                self._runner.station.settle_proposal(name, None, "the station")
            else:
                self._change(requested=True)
                self._runner.station.settle_proposal(name, name, "the station")

    def _other_kind_waits(self) -> bool:
        """A round's model would take its place before a person had decided."""
        waiting = self._slots.state.waiting
        return waiting is not None and waiting.source in (_AN_OFFER, _NEW_NETWORK)

    def _judge_offer(self, offered: Path, stop: threading.Event) -> None:
        """The offer stays until it is settled, so that a restart judges it again."""
        runner, live = self._runner, self._slots.live.manifest.id
        try:
            model = ModelFolder.open(offered)
            if model.manifest.id == live:
                raise ModelError(f"{live} is the live model")
            path = copy_model(model, self._slots.new_folder())
            finding = runner.validate(path, self._rules, stop)
            outcome = lifecycle.conclude(finding, runner.config.approval, gate.RefusalStreak())
            self._apply(outcome.outcome, path, _AN_OFFER, finding, live)
        except (ModelError, JobFailed) as error:
            self._slots.refuse(_AN_OFFER, str(error), str(error), supersedes=False)
        shutil.rmtree(offered)

    def _apply(
        self, outcome: Outcome, path: Path, source: str, finding: gate.Finding, live: str
    ) -> Outcome:
        """What came of it on the line, where a pin holds back even a model that may go live."""
        if outcome == "refused":
            self._slots.refuse(source, finding.reason, finding.reason, supersedes=False)
            return "refused"
        asks = outcome == "awaiting_approval"
        went_live = self._slots.offer(entry_for(path, source, finding, asks), instead_of=live)
        return "released" if went_live else "awaiting_approval"

    def _append_classes(self, added: tuple[str, ...], stop: threading.Event) -> None:
        runner, live, path = self._runner, self._slots.live, self._slots.new_folder()
        classes = tuple(dict.fromkeys(live.manifest.classes + added))
        runner.run("adding a class", partial(jobs.append_classes, live, classes, path), stop)
        shortfall = runner.validate(path, self._rules, stop).shortfall
        finding = gate.Finding("pass", "the other classes are unchanged", shortfall=shortfall)
        entry = entry_for(path, f"adding {', '.join(added)}", finding, needs_approval=False)
        self._slots.offer(entry, instead_of=live.manifest.id)
        with self._lock:
            self._state_file.change(
                classes_requested=self._state_file.value.classes_requested[len(added) :]
            )

    def request_round(self) -> None:
        self._check_can_train()
        if not self._runner.label_counts()[1]:
            raise FederationError("there are no labelled boards to train on yet")
        self._change(requested=True)

    def _check_can_train(self) -> None:
        if reason := self._runner.cannot_train:
            raise FederationError(reason)

    def add_class(self, name: str) -> None:
        self._check_can_train()
        with self._lock:
            requested = self._state_file.value.classes_requested
            taken = (*self._slots.live.manifest.classes, *requested)
            lifecycle.check_new_class(tidy(name), taken, RESERVED_LABELS)
            self._state_file.change(classes_requested=(*requested, tidy(name)))

    def alarms(self) -> dict[str, str | None]:
        return {"learning": self._problem}

    def report(self) -> dict[str, Any]:
        state, misfit = self._state_file.value, self._misfit
        return {
            "mode": "alone",
            "problem": self._problem,
            "new_labels": max(0, self._runner.label_counts()[0] - state.learned),
            "new_labels_needed": self._runner.config.alone.new_labels,
            "new_class_boards": self._runner.config.alone.new_class_boards,
            "round_requested": state.requested,
            "classes_requested": list(state.classes_requested),
            "misfit": misfit
            and {
                "architecture": misfit.design.architecture,
                "reason": misfit.reason,
                "defects_needed": max(0, state.network_due_at - misfit.defects),
            },
            "rounds": [result.model_dump() for result in state.results],
        }


def _explained(finding: gate.Finding, misfit: Misfit, live: Manifest) -> gate.Finding:
    """With the reason for the change. Only a person may give up a class that has no label."""
    reason = f"{misfit.design.architecture}, as {misfit.reason}; {finding.reason}"
    unlabelled = [name for name in live.classes if name not in misfit.design.classes]
    if finding.verdict == "fail" or not unlabelled:
        return replace(finding, reason=reason)
    reason += f". It has not learnt {', '.join(unlabelled)}, which have no label here"
    return replace(finding, verdict="abstain", reason=reason, needs_person=True)
