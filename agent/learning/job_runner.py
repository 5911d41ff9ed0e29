"""Training and checking models on this station's boards, alone or in a federation."""

import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from agent.learning import jobs, selection
from agent.learning.config import LearningConfig
from agent.learning.line_boards import LineBoards
from agent.learning.model_slots import ModelEntry, ModelSlots
from agent.learning.port import LearningBoard, StationPort
from agent.learning.training_lock import training_lock
from agent.learning.training_log import TrainingLog
from federation import gate
from federation.errors import FederationError
from federation.update import LocalPlan
from federation.wire.fields import LostRounds
from models.errors import ModelError
from models.evaluation.counts import Counts
from models.folder import Manifest, ModelFolder
from models.training.availability import HOW_TO_INSTALL, can_train
from service.job import Job, JobCancelled

Result = TypeVar("Result")

RECOUNT_SECONDS = 1.0
CALIBRATION_BOARDS = 32


class Cancelled(FederationError):
    pass


class JobRunner:
    """One piece of work at a time, each in a child process of low priority."""

    def __init__(
        self,
        config: LearningConfig,
        name: str,
        folder: Path,
        station: StationPort,
        slots: ModelSlots,
    ) -> None:
        self.config = config
        self.folder = folder
        self.slots = slots
        self._name = name
        self.station = station
        self.training_log = TrainingLog(folder)
        self._job: Job[Any] | None = None
        self._one_at_a_time = threading.Lock()
        self.activity = ""
        self.cannot_train = None if can_train() else HOW_TO_INSTALL
        """Why this station takes no part in training, if it does not."""
        self._counted = (0, 0, 0)
        self._recount_at = 0.0

    def _split(self) -> selection.HoldOutSplit:
        rules = self.config.hold_out
        return selection.split(self.station.labelled_boards(), rules.share, rules.max_boards)

    def label_counts(self) -> tuple[int, int, int]:
        """The label revision, and the boards for training and held out. Cheap enough to poll."""
        if time.monotonic() >= self._recount_at:
            started = time.monotonic()
            if (revision := self.station.label_revision()) != self._counted[0]:
                split = self._split()
                self._counted = revision, len(split.training), len(split.hold_out)
            self._recount_at = started + max(RECOUNT_SECONDS, 50 * (time.monotonic() - started))
        return self._counted

    @property
    def progress(self) -> jobs.Progress | None:
        job = self._job
        return job.progress if job else None

    def run(self, activity: str, call: Callable[[], Result], cancelled: threading.Event) -> Result:
        with self._one_at_a_time:
            self._job = job = Job(call, self.config.niceness, self.config.threads)
            self.activity = activity
            try:
                return _result_of(job, activity, cancelled)
            finally:
                self._job, self.activity = None, ""

    def run_beside(self, call: Callable[[], Result], cancelled: threading.Event) -> Result:
        """Run a job of a few seconds at once, even while another is training."""
        return _result_of(Job(call, self.config.niceness), "the work", cancelled)

    def train(self, what: str, call: Callable[[], Result], cancelled: threading.Event) -> Result:
        """Run a job once no other station on this machine is training."""
        try:
            with training_lock() as try_acquire:
                while not try_acquire():
                    self.activity = "waiting for another station to finish training"
                    if cancelled.wait(0.2):
                        raise Cancelled(f"training for {what} was cancelled")
                return self.run(f"training for {what}", call, cancelled)
        finally:
            self.activity = ""

    def train_job(
        self,
        weights: Path,
        model: jobs.ModelSpec,
        plan: LocalPlan,
        *,
        round_number: int,
        lineage: str,
        learned: int,
    ) -> tuple[jobs.TrainJob, int]:
        """Choose a round's boards. Returns the job, and the label revision that it reaches."""
        config, seed = self.config, zlib.crc32(f"{self._name} {round_number}".encode())
        revision = self.station.label_revision()
        boards = selection.with_classes(self._split().training, model.classes)
        boards = [board for board in boards if board.sample.image.exists()]
        chosen = selection.for_round(boards, learned, config.new_boards, config.replay_boards, seed)
        optimizer_file = self.folder / f"optimizer-{lineage}.safetensors"
        for stale in set(self.folder.glob("*optimizer-*")) - {optimizer_file}:
            stale.unlink()
        plan = plan.model_copy(update={"steps": min(plan.steps, config.max_steps)})
        samples = self._as_on_the_line(chosen).samples
        revisions = tuple(board.revision for board in chosen)
        job = jobs.TrainJob(
            weights, model, plan, samples, optimizer_file, seed, config.threads, revisions
        )
        return job, revision

    def hold_out(self) -> LineBoards:
        """The boards that models are scored on."""
        return self._as_on_the_line(self._split().hold_out)

    def _as_on_the_line(self, boards: Sequence[LearningBoard]) -> LineBoards:
        samples = (board.sample for board in boards if board.sample.image.exists())
        return LineBoards.of(samples, self.station.recipes())

    def training_labels(self, revisions: Container[int] | None = None) -> Counter[str]:
        """Count the defects by class on the boards that are not held out, or on some of those."""
        boards = (b for b in self._split().training if revisions is None or b.revision in revisions)
        return Counter(name for board in boards for name in board.sample.boxes.labels)

    def evaluate(
        self, models: list[Path], hold_out: LineBoards, cancelled: threading.Event
    ) -> list[Counts]:
        """Each model's counts on the hold-out."""
        if not hold_out.samples:
            return [Counts() for _ in models]
        call = partial(jobs.score, models, hold_out, self.config.threads)
        return self.run("scoring a candidate", call, cancelled)

    def validate(
        self, path: Path, rules: gate.Rules, cancelled: threading.Event, proves: bool = True
    ) -> gate.Finding:
        """Prepare a model for the line, and judge it on the hold-out and the challenge sets.

        Raises `JobFailed` for a model that does not load, or that scores nothing.
        """
        finding = self._on_hold_out(path, rules, cancelled)
        if finding.verdict == "fail" or not proves:
            return finding
        return self.proved(path, finding, cancelled)

    def proved(self, path: Path, finding: gate.Finding, cancelled: threading.Event) -> gate.Finding:
        """A model's finding, which needs a person if it loses a fault of a challenge set."""
        if not (losing := self.loses_faults(path, cancelled)):
            return finding
        escape = f"a known fault of {', '.join(losing)} could escape, as Products shows"
        return replace(finding, reason=f"{finding.reason}; {escape}", needs_person=True)

    def loses_faults(self, path: Path, cancelled: threading.Event) -> list[str]:
        """The products on whose challenge sets a model would lose a fault."""
        try:
            return self.station.prove_model(ModelFolder.open(path), cancelled.is_set)
        except JobCancelled:
            raise Cancelled("proving a new model was cancelled") from None

    def _on_hold_out(
        self, path: Path, rules: gate.Rules, cancelled: threading.Event
    ) -> gate.Finding:
        config, live, shortfall = self.config, self.slots.live, self.slots.live_entry.shortfall
        boards = self._split().training[:CALIBRATION_BOARDS] if config.int8 else []
        calibration = self._as_on_the_line(boards).samples
        try:
            baseline, damage = ModelFolder.open(live.path).path, None
        except ModelError as error:
            # The live model's files are damaged, though the line still runs it from memory. That
            # must not block the new model, which is what repairs it.
            baseline, damage = path, error
        call = partial(jobs.validate, path, baseline, self.hold_out(), calibration, config.threads)
        new, old = self.run("checking a new model", call, cancelled)
        if damage:
            reason = f"it could not be compared with the live model: {damage}"
            return gate.Finding("abstain", reason, shortfall=shortfall)
        scores = gate.PairedScores(new.defects, new.average_precision(), old.average_precision())
        scores, lost = gate.among(scores, ModelFolder.open(path).manifest.classes)
        return gate.with_lost_classes(gate.compare(scores, rules, shortfall), lost)


def _result_of(job: Job[Result], what: str, cancelled: threading.Event) -> Result:
    while not job.wait(0.1):
        if cancelled.is_set():
            job.cancel()
            raise Cancelled(f"{what} was cancelled")
    return job.result()


def entry_for(
    path: Path,
    source: str,
    finding: gate.Finding,
    needs_approval: bool,
    trained_to: int | None,
    lost_rounds: LostRounds,
    proved_against: Manifest | None,
) -> ModelEntry:
    """The record of a model that has been judged."""
    return ModelEntry(
        id=ModelFolder.open(path).manifest.id,
        folder=path.name,
        source=source,
        finding=finding.reason,
        shortfall=finding.shortfall,
        needs_approval=needs_approval or finding.needs_person,
        trained_to_round=trained_to,
        lost_rounds=lost_rounds,
        proved_against=proved_against.detector_id if proved_against else None,
    )
