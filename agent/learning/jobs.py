"""The heavy work. Each function here runs in a child process, and only those import torch."""

import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from agent.learning.line_boards import LineBoards
from agent.learning.selection import restrict_to_classes
from boards.samples import Sample
from export.fleet_classifier import with_classifier_of
from federation import lifecycle
from federation.compression import pack
from federation.engine import Aggregation, GlobalModel
from federation.errors import FederationError
from federation.local import LocalRound
from federation.privacy.gaussian import GaussianMechanism
from federation.screening import NO_LIMITS
from federation.strategies import FedAvg
from federation.tensors import Layout, Tensors
from federation.update import LocalPlan
from fileio.atomic import write_atomically
from models.evaluation.counts import Counts
from models.evaluation.samples import outcome_of
from models.folder import ModelFolder
from models.framing import Framing
from models.inspector import Inspector
from service.job import report_progress

Item = TypeVar("Item")

SGD_RATE = 0.04


@dataclass(frozen=True)
class ModelSpec:
    """What must be known of a model, beside its weights, to train it."""

    architecture: str
    classes: tuple[str, ...]
    scale: float
    framing: Framing


@dataclass(frozen=True)
class TrainJob:
    """One round of training at one site."""

    weights: Path
    model: ModelSpec
    plan: LocalPlan
    samples: Sequence[Sample]
    optimizer_file: Path
    seed: int
    threads: int
    label_revisions: tuple[int, ...] = ()
    """Those of the labels that `samples` come from."""


@dataclass(frozen=True)
class Progress:
    """How far training has got."""

    step: int
    steps: int
    loss: float


def _train(job: TrainJob, weights: Tensors, local: LocalRound) -> Tensors:
    from models.training.finetune import FineTunePlan, fine_tune, round_rate

    plan = job.plan
    # FedNova's count of effective steps supposes that SGD's momentum starts empty.
    keeps_state = plan.optimizer != "sgd"
    rate = plan.learning_rate or (round_rate(job.model.architecture) if keeps_state else SGD_RATE)
    try:
        state = safetensors.numpy.load_file(job.optimizer_file) if keeps_state else None
    except (OSError, SafetensorError):
        state = None
    tuned = fine_tune(
        weights,
        job.model.architecture,
        job.model.classes,
        job.samples,
        FineTunePlan(plan.steps, rate, plan.optimizer, plan.momentum, job.seed, job.threads),
        scale=job.model.scale,
        framing=job.model.framing,
        hook=local.hook,
        optimizer_state=state,
        on_step=lambda step, loss: report_progress(Progress(step, plan.steps, loss)),
    )
    if keeps_state:
        write_atomically(job.optimizer_file, safetensors.numpy.save(tuned.optimizer_state))
    return tuned.weights


def make_update(
    job: TrainJob, correction: Path | None, mechanism: GaussianMechanism | None = None
) -> bytes:
    """Train, and pack the update, with noise if there is a `mechanism`."""
    global_weights = safetensors.numpy.load_file(job.weights)
    shift = safetensors.numpy.load_file(correction) if correction else None
    local = LocalRound(job.plan, global_weights, shift)
    update = local.update("", _train(job, global_weights, local), len(job.samples), job.plan.steps)
    layout = Layout.of(global_weights)
    if mechanism:
        update = mechanism.apply(update, layout, np.random.default_rng())
    return pack(update, layout)


def make_model(job: TrainJob, parent: ModelFolder, out: Path) -> None:
    """Train, combine and export, as a federation of one. Nothing travels, so nothing is packed."""
    from export.folder import export_like

    global_weights = safetensors.numpy.load_file(job.weights)
    local = LocalRound(job.plan, global_weights)
    trained = _train(job, global_weights, local)
    update = local.update("this station", trained, len(job.samples), job.plan.steps)
    aggregation = Aggregation(FedAvg(), GlobalModel(global_weights), job.plan, NO_LIMITS)
    combined, refusals = lifecycle.combine(aggregation, [update])
    if combined is None:
        raise FederationError(refusals[0])
    manifest = parent.manifest
    exported = export_like(manifest, combined.weights, out, parent=manifest.id, golden_graph=True)
    if manifest.examples:
        with_classifier_of(exported, parent, out)


def train_new_network(job: TrainJob, out: Path) -> None:
    """Train and export a network from its pretrained backbone alone, and not `job.weights`."""
    from export.folder import export_folder
    from models.networks.starting_point import random_start
    from models.training.run import TrainingSettings, train
    from models.training.trainer import use_threads

    use_threads(job.threads)
    model, steps = job.model, job.plan.steps
    start = random_start(model.architecture, model.classes, job.seed)
    with tempfile.TemporaryDirectory() as scratch:
        trained = train(
            replace(start, framing=model.framing),
            job.samples,
            [],
            TrainingSettings(model.scale, steps=steps, seed=job.seed),
            Path(scratch, "checkpoint"),
            lambda _, step, loss: report_progress(Progress(step, steps, loss)),
        )
    export_folder(
        trained.weights,
        out,
        architecture=model.architecture,
        classes=model.classes,
        scale=model.scale,
        framing=model.framing,
        thresholds={},
    )


def score(paths: Sequence[Path], boards: LineBoards, threads: int) -> list[Counts]:
    """Each model's counts, over the defects of classes that any of them has."""
    folders = [ModelFolder.open(path) for path in paths]
    known = {name for folder in folders for name in folder.manifest.classes}

    def counts(folder: ModelFolder) -> Counts:
        found = Counts.of(
            outcome_of(restrict_to_classes(sample, known), inspection)
            for sample, inspection in _reported(boards.inspected(folder, threads))
        )
        # The classifier may have further names, which its own gate judges.
        classes = {name: row for name, row in found.classes.items() if name in known}
        return Counts(boards=found.boards, classes=classes)

    return list(map(counts, folders))


def _reported(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, and tell the parent with each that this process has not hung."""
    for item in items:
        report_progress(None)
        yield item


def self_check(path: Path, threads: int) -> None:
    """Check that a model loads and scores something. Raises `ModelError`."""
    Inspector(ModelFolder.open(path), threads).self_check()


def validate(
    path: Path, live: Path, hold_out: LineBoards, calibration: Sequence[Sample], threads: int
) -> list[Counts]:
    """Make the station's copy of a model ready for the line, and score it beside the live one."""
    self_check(path, threads)
    if calibration:
        from export.int8 import add_int8

        try:
            add_int8(ModelFolder.open(path), calibration)
        except Exception:
            # INT8 only saves time, so it must not keep a sound model off the line.
            logging.getLogger(__name__).exception("The model stays in float: INT8 failed")
    counts = score([path, live], hold_out, threads)
    folder = ModelFolder.open(path)
    folder.with_thresholds(
        counts[0].thresholds(folder.manifest.thresholds, folder.manifest.architecture)
    )
    return counts
