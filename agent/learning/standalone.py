"""Learning with no broker: a federation of one, judged on the station's own hold-out."""

import logging
import shutil
import threading
import time
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from agent.learning import jobs
from agent.learning.job_runner import Cancelled, JobRunner, entry_for
from agent.learning.offers import OFFERED
from agent.learning.own_names import OwnNames
from agent.learning.selection import split
from boards.class_names import tidy
from export.classes import with_classes
from federation import gate, lifecycle
from federation.errors import FederationError
from federation.lost_rounds import after_reset
from federation.rounds import Schedule, reason_to_open
from federation.state_migration import RenamedState
from federation.update import LocalPlan
from federation.wire.fields import LostRounds
from federation.wire.messages import Outcome, RoundResult
from fileio.atomic import write_atomically
from fileio.state_file import StateFile
from models.classifier import Sums
from models.errors import ModelError
from models.folder import WEIGHTS, Manifest, ModelFolder
from models.inspector import RESERVED_LABELS
from models.training.network_choice import FIRST_ROUNDS, Misfit, misfit_of
from service.job import JobFailed

log = logging.getLogger(__name__)

KEEP_ROUNDS = 10
RETRY_SECONDS = 60
_AN_OFFER = "an offer"
_NEW_NETWORK = "a change of network"


class _State(RenamedState):
    renamed_keys: ClassVar = {"head_of": "trained_from", "news": "results"}

    learned: int = 0
    lineage: int = 0
    trained_from: str = ""
    """The live model that the saved global weights descend from. With another, they are unused."""
    lost_rounds: LostRounds = ()
    """The rounds that the saved global weights have not learnt from."""
    streak: gate.RefusalStreak = gate.RefusalStreak()
    results: tuple[RoundResult, ...] = ()
    requested: bool = False
    classes_requested: tuple[str, ...] = ()
    network_due_at: int = 0
    """The number of labelled defects from which another network may be tried again."""

    @property
    def next_round(self) -> int:
        return self.results[0].round + 1 if self.results else 1


class StandaloneLearner:
    """Runs rounds, and what is due between them, by the same rules as an aggregator."""

    def __init__(self, runner: JobRunner) -> None:
        self._runner = runner
        self._slots = runner.slots
        self._state_file = StateFile(runner.folder / "alone.json", _State())
        runner.training_log.begin(self._state_file.value.learned)
        self._lock = threading.Lock()
        self._idle_since = time.monotonic()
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
        while not stop.wait(0.5):
            try:
                self._step(stop)
                self._problem = None
            except Cancelled:
                return
            except Exception as error:
                self._problem = f"Learning failed, and will be tried again: {error}"
                log.error("%s", self._problem)
                stop.wait(RETRY_SECONDS)

    def _step(self, stop: threading.Event) -> None:
        runner, state, waiting = self._runner, self._state_file.value, self._slots.state.waiting
        revision, boards, _ = runner.label_counts()
        misfit, offered = self._present_misfit(revision), runner.folder / OFFERED
        if runner.cannot_train and not offered.exists():
            return
        config, proposals = runner.config.alone, self._ready_proposals()
        trigger = reason_to_open(
            Schedule(config.new_labels, pause_seconds=config.pause_seconds),
            ready_sites=min(boards, 1),
            new_labels=revision - state.learned,
            idle_seconds=time.monotonic() - self._idle_since,
            requested=state.requested,
        )
        match lifecycle.next_step(
            offered=offered.exists(),
            other_model_waits=waiting is not None and waiting.source in (_AN_OFFER, _NEW_NETWORK),
            network_due=misfit is not None and misfit.defects >= state.network_due_at,
            classes_requested=bool(state.classes_requested or proposals),
            round_due=trigger is not None,
        ):
            case "judge_offer":
                self._judge_offer(offered, stop)
            case "change_network" if misfit:
                self._change_network(misfit, stop)
            case "append_classes":
                self._take_up(proposals)
                self._append_classes(self._state_file.value.classes_requested)
            case "train":
                self._round(stop)
                self._idle_since = time.monotonic()

    def _round(self, stop: threading.Event) -> None:
        runner, state, live = self._runner, self._state_file.value, self._slots.live
        config, manifest, resets = runner.config, live.manifest, self._slots.state.resets
        number = state.next_round
        base = f"{manifest.id}-{resets}"
        resumes = state.trained_from == base and self._global_weights.exists()
        entry, lost = self._slots.live_entry, state.lost_rounds
        if not resumes:
            lost = after_reset(entry.lost_rounds, entry.trained_to_round, number - 1)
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
        runner.training_log.note(number, lost, job.label_revisions)
        outcome = self._apply(conclusion.outcome, path, source, finding, manifest, number, lost)
        result = RoundResult(
            round=number, outcome=outcome, update="accepted", reason=finding.reason
        )
        self._change(
            learned=revision,
            requested=False,
            results=(result, *state.results)[:KEEP_ROUNDS],
            streak=conclusion.streak,
            lost_rounds=lost,
            trained_from="" if conclusion.returns_to_release or outcome == "released" else base,
            lineage=state.lineage + conclusion.returns_to_release,
        )

    def _present_misfit(self, revision: int) -> Misfit | None:
        """The network that would suit the labels better, found anew after each change."""
        manifest = self._slots.live.manifest
        if self._misfit_for != (manifest.id, revision):
            station, share = self._runner.station, self._runner.config.hold_out.share
            boards = split(station.labelled_boards(), share, 0).training
            self._misfit = misfit_of(manifest, [board.sample for board in boards])
            self._misfit_for = manifest.id, revision
        return self._misfit

    def _change_network(self, misfit: Misfit, stop: threading.Event) -> None:
        """Train the network that suits the labels, with their classes alone, and judge it."""
        runner, live, config = self._runner, self._slots.live, self._runner.config
        labelled, number = runner.training_labels(), self._state_file.value.next_round
        unlabelled = [name for name in live.manifest.classes if name not in labelled]
        classes = [name for name in live.manifest.classes if name in labelled]
        classes += sorted(labelled.keys() - classes)
        job, revision = runner.train_job(
            live.path / WEIGHTS,
            jobs.ModelSpec(misfit.architecture, tuple(classes), misfit.scale, misfit.framing),
            LocalPlan(steps=min(FIRST_ROUNDS * config.alone.steps, config.max_steps)),
            round_number=0,
            lineage="new",
            learned=0,
        )
        path = self._slots.new_folder()
        try:
            runner.train(misfit.architecture, partial(jobs.train_new_network, job, path), stop)
            self._own_names.add_to(path, live, stop)
            finding = runner.validate(path, self._rules, stop)
            why = f"{misfit.architecture}, as {misfit.reason}"
            finding = gate.for_new_network(finding, why, unlabelled)
        except JobFailed as error:
            finding = gate.Finding("fail", str(error))
        outcome = lifecycle.conclude(finding, config.approval, gate.RefusalStreak()).outcome
        lost = after_reset((), 0, number - 1)
        if outcome != "refused":
            runner.training_log.note(number, lost, job.label_revisions)
            self._change(learned=revision, requested=False)
        self._apply(outcome, path, _NEW_NETWORK, finding, live.manifest, number, lost)
        self._change(network_due_at=misfit.next_try)

    def _ready_proposals(self) -> list[str]:
        """The new names with enough examples. None while a new model would have to wait."""
        if self._slots.state.pinned or self._slots.state.waiting:
            return []
        least = self._runner.config.alone.new_class_boards
        proposals = self._runner.station.proposals("proposed")
        return [name for name, boards in proposals.items() if boards >= least]

    def _take_up(self, names: list[str]) -> None:
        """Request the names as classes. Each is settled now, so no rollback is later undone."""
        for name in names:
            try:
                self.add_class(name)
            except FederationError as error:
                log.warning("%s cannot become a class: %s", name, error)
                self._runner.station.settle_proposal(name, None, "the station")
            else:
                self._change(requested=True)
                self._runner.station.settle_proposal(name, name, "the station")

    def _judge_offer(self, offered: Path, stop: threading.Event) -> None:
        """Put an offered model through the gate. It stays on disk until it is judged."""
        runner, live = self._runner, self._slots.live.manifest
        try:
            model = ModelFolder.open(offered)
            if model.manifest.id == live.id:
                raise ModelError(f"{live.id} is the live model")
            path = model.copy_to(self._slots.new_folder())
            finding = runner.validate(path, self._rules, stop)
            outcome = lifecycle.conclude(finding, runner.config.approval, gate.RefusalStreak())
            self._apply(outcome.outcome, path, _AN_OFFER, finding, live, 0, ())
        except (ModelError, JobFailed) as error:
            self._slots.refuse(_AN_OFFER, str(error))
        shutil.rmtree(offered)

    def _apply(
        self,
        outcome: Outcome,
        path: Path,
        source: str,
        finding: gate.Finding,
        live: Manifest,
        trained_to: int,
        lost: LostRounds,
    ) -> Outcome:
        """Carry out the gate's outcome, and return what came of it: a pin holds any model back."""
        if outcome == "refused":
            self._slots.refuse(source, finding.reason)
            return "refused"
        asks = outcome == "awaiting_approval"
        entry = entry_for(path, source, finding, asks, trained_to, lost, live)
        went_live = self._slots.offer(entry, live.id)
        return "released" if went_live else "awaiting_approval"

    def _append_classes(self, added: tuple[str, ...]) -> None:
        """Give the classes to the live model, and to one that waits, which goes on waiting."""
        slots, waiting = self._slots, self._slots.state.waiting
        if waiting and (extended := self._extended(slots.open(waiting), added)):
            slots.replace_waiting(waiting, extended)
        live, before = slots.live, slots.live_entry
        if extended := self._extended(live, added):
            entry = before.with_names(extended, f"adding {', '.join(added)}")
            slots.offer(entry, live.manifest.id, keep_waiting=True)
        with self._lock:
            self._state_file.change(
                classes_requested=self._state_file.value.classes_requested[len(added) :]
            )

    def _extended(self, model: ModelFolder, added: tuple[str, ...]) -> ModelFolder | None:
        """A copy of a model with these classes, or None if it has them already."""
        classes = tuple(dict.fromkeys(model.manifest.classes + added))
        if classes == model.manifest.classes:
            return None
        return with_classes(model, classes, self._slots.new_folder())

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
            "misfit": misfit and misfit.report(state.network_due_at),
            "rounds": [self._as_decided(result).model_dump() for result in state.results],
        }

    def _as_decided(self, result: RoundResult) -> RoundResult:
        """A round's result, with what has become of its model since it began to wait."""
        slots, source = self._slots.state, f"round {result.round}"
        still_waits = slots.waiting and slots.waiting.source == source
        if result.outcome != "awaiting_approval" or still_waits:
            return result
        kept = (entry.source for entry in (slots.live, slots.previous) if entry)
        released = source in (*slots.went_live, *kept)
        return result.model_copy(update={"outcome": "released"} if released else {"dropped": True})
