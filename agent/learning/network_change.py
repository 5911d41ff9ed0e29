"""Moving a station that learns alone to the network that suits its labels."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from agent.learning.jobs import ModelSpec, Progress, TrainJob
from boards.boxes import Boxes
from boards.samples import Sample
from models.folder import Manifest
from models.networks.architectures import architecture_named
from models.training.sizing import DefectSizes, choose_architecture, choose_framing, choose_scale
from service.job import report_progress

LEAST_DEFECTS = 20
"""Fewer say too little about the sizes that a line meets."""
ROUNDS_OF_STEPS = 4
"""A new network starts untrained, so it gets the steps of this many rounds."""


@dataclass(frozen=True)
class Misfit:
    """Why a model's network does not suit some labelled `defects`, and the `design` that does."""

    design: ModelSpec
    reason: str
    defects: int


def misfit_of(model: Manifest, samples: Sequence[Sample]) -> Misfit | None:
    """By the defects' sizes, as `fedaoi train --arch auto` judges them.

    Only a network for small defects of one size is ever left, as the others cover those too.
    """
    defects = sum(len(one.boxes) for one in samples)
    if not model.framing.is_two_pass or defects < LEAST_DEFECTS:
        return None
    # Products differ in resolution, and each one's own scale makes up for that.
    scaled = [one.boxes.moved((one.scale or model.scale) / model.scale) for one in samples]
    sizes = DefectSizes.of(Boxes.join(scaled).sizes_wh)
    if sizes.fit_one_level:
        return None
    architecture, reason = choose_architecture(sizes)
    framing = choose_framing(architecture_named(architecture), sizes)
    labelled = {name for one in samples for name in one.boxes.labels}
    classes = [name for name in model.classes if name in labelled]
    classes += sorted(labelled - set(classes))
    design = ModelSpec(architecture, tuple(classes), choose_scale(framing, sizes, samples), framing)
    return Misfit(design, reason, defects)


def train_new_network(job: TrainJob, out: Path) -> None:
    """Runs in a child process. It starts from the pretrained backbone, and not `job.weights`."""
    from export.folder import export_folder
    from models.networks.starting_point import random_start
    from models.training.run import TrainingSettings, train
    from models.training.trainer import use_threads

    use_threads(job.threads)
    design, steps = job.model, job.plan.steps
    start = random_start(design.architecture, design.classes, job.seed)
    with tempfile.TemporaryDirectory() as scratch:
        trained = train(
            replace(start, framing=design.framing),
            job.samples,
            [],
            TrainingSettings(design.scale, steps=steps, seed=job.seed),
            Path(scratch, "checkpoint"),
            lambda _, step, loss: report_progress(Progress(step, steps, loss)),
        )
    export_folder(
        trained.weights,
        out,
        architecture=design.architecture,
        classes=design.classes,
        scale=design.scale,
        framing=design.framing,
        thresholds={},
    )
