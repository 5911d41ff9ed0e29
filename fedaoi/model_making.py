"""Labelled boards to a finished model folder: train, export, fit thresholds, quantise."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from boards.samples import Sample
from export.folder import export_folder
from export.int8 import add_int8
from fedaoi.label_sums import inherited_sums, sums_of_labels
from models.evaluation.counts import Counts
from models.evaluation.metrics import summarise
from models.evaluation.samples import inspect_samples, outcome_of
from models.folder import ModelFolder
from models.inspector import Inspector
from models.networks.architectures import architecture_named
from models.networks.starting_point import StartingPoint
from models.training.checkpoint import Checkpoint
from models.training.curves import save_curves
from models.training.run import TrainingSettings, split_validation, train
from models.training.sizing import choose_cropping

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def make_model(
    start: StartingPoint,
    samples: Sequence[Sample],
    settings: TrainingSettings,
    out: Path,
    int8: bool,
    source: Path | None = None,
) -> ModelFolder:
    """Train `start` and write it to `out`, with the classifier of the `source` model, if any."""
    sums = inherited_sums(source)
    training, validation = split_validation(samples, settings.seed)
    framing, architecture = start.framing, architecture_named(start.architecture)
    side = choose_cropping(
        architecture, framing, framing.with_scales(training), settings.scale
    ).side
    _console.print(
        f"Training {start.architecture} {framing.in_words(settings.scale)} on {len(training)} "
        f"boards, in crops of {side} px, with {len(validation)} kept for validation"
    )
    checkpoint = out.resolve().with_name(f"{out.resolve().name}.checkpoint")
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    trained = _train_with_progress(start, training, validation, settings, checkpoint)
    if architecture.class_agnostic:
        _console.print("Learning the defects' names")
        sums += sums_of_labels(training, framing, settings.scale)
    facts = {"steps": trained.step, "seconds": round(trained.seconds), "boards": len(training)}
    folder = export_folder(
        trained.weights,
        out,
        architecture=start.architecture,
        classes=start.classes,
        scale=settings.scale,
        framing=start.framing,
        thresholds=start.thresholds,
        parent=start.model_id,
        metrics={"training": {**facts, "seed": settings.seed}},
        # Having seen golden boards only in rehearsal, the network does better on real ones without.
        golden_graph=any(sample.golden for sample in training),
        sums=sums,
    )
    save_curves(trained.curve, out)
    if int8:
        _console.print(add_int8(folder, validation or training).reason)
        folder = ModelFolder.open(out)
    if validation:
        folder = fit_thresholds(folder, validation)
    checkpoint.unlink()
    return folder


def _train_with_progress(
    start: StartingPoint,
    training: Sequence[Sample],
    validation: Sequence[Sample],
    settings: TrainingSettings,
    checkpoint: Path,
) -> Checkpoint:
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    told = -1
    with Progress(*columns, console=_console, disable=not _console.is_terminal) as bar:
        task = bar.add_task("reading boards", total=1)

        def show(done: float, step: int, loss: float) -> None:
            nonlocal told
            if told < 0 and step > 1:
                _console.print(f"Resuming at step {step} from {checkpoint}")
            bar.update(task, completed=done, description=f"step {step}, loss {loss:.2f}")
            if int(done * 10) > told and not _console.is_terminal:
                _console.print(f"{done:4.0%} step {step}, loss {loss:.2f}")
            told = int(done * 10)

        try:
            return train(start, training, validation, settings, checkpoint, show)
        except KeyboardInterrupt:
            _console.print("Interrupted. Run the same command again to resume.")
            raise


def fit_thresholds(folder: ModelFolder, validation: Sequence[Sample]) -> ModelFolder:
    outcomes = [outcome_of(*pair) for pair in inspect_samples(Inspector(folder), validation)]
    manifest = folder.manifest
    thresholds = Counts.of(outcomes).thresholds(manifest.thresholds, manifest.architecture)
    summary = summarise(outcomes, thresholds)
    scores = {key: round(value, 4) for key, value in summary.items() if key != "classes"}
    return folder.with_thresholds(thresholds, {"validation": {"boards": len(validation), **scores}})
