"""A whole training run: a budget, checkpoints to resume from, and learning curves."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from boards.samples import Sample
from models.evaluation.metrics import BoardDetections, summarise
from models.networks.architectures import UNNAMED, architecture_named
from models.networks.starting_point import StartingPoint
from models.training.checkpoint import Checkpoint
from models.training.loop import rate_at
from models.training.pool import BoardPool
from models.training.trainer import Trainer

_STEPS_PER_MINUTE = 1000
_CURVE_POINTS = 10
_CURVE_BOARDS = 16
_CHECKPOINT_SECONDS = 20
_VALIDATION_SHARE, _VALIDATION_MOST = 0.1, 100


@dataclass(frozen=True)
class TrainingSettings:
    """The budget is `steps` where given, else `minutes`. Only steps repeat exactly."""

    scale: float
    minutes: float = 10
    steps: int | None = None
    seed: int = 0
    learning_rate: float | None = None
    device: str = "cpu"
    rehearse: bool = True

    @property
    def planned_steps(self) -> int:
        return self.steps or int(self.minutes * _STEPS_PER_MINUTE)

    def progress(self, step: int, seconds: float) -> float:
        """The share of the budget that is spent."""
        return step / self.steps if self.steps else seconds / 60 / self.minutes


def split_validation(samples: Sequence[Sample], seed: int) -> tuple[list[Sample], list[Sample]]:
    """Split into training and validation boards. Under ten boards, all are for training."""
    count = min(int(len(samples) * _VALIDATION_SHARE), _VALIDATION_MOST)
    order = np.random.default_rng(seed).permutation(len(samples))
    return [samples[i] for i in sorted(order[count:])], [samples[i] for i in order[:count]]


def train(
    start: StartingPoint,
    samples: Sequence[Sample],
    validation: Sequence[Sample],
    settings: TrainingSettings,
    checkpoint_path: Path,
    on_progress: Callable[[float, int, float], None] | None = None,
) -> Checkpoint:
    """Train, or go on from `checkpoint_path`. `on_progress` gets share done, step and loss."""
    run_id = _run_id(start, samples, settings)
    saved = Checkpoint.load(checkpoint_path, run_id) or Checkpoint(start.weights, {})
    trainer = Trainer(
        saved.weights,
        start.architecture,
        start.classes,
        samples,
        scale=settings.scale,
        framing=start.framing,
        seed=(settings.seed, saved.step),
        planned_steps=settings.planned_steps if settings.rehearse else 0,
        optimizer_state=saved.optimizer_state,
        device=settings.device,
    )
    architecture = architecture_named(start.architecture)
    score = _scorer(trainer, start, validation[:_CURVE_BOARDS], settings.scale)
    # Half the rate keeps more of what an earlier model knows.
    peak = settings.learning_rate or architecture.learning_rate * (0.5 if start.trained else 1)
    step, curve, losses = saved.step, list(saved.curve), []
    last_saved = time.monotonic()
    began = last_saved - saved.seconds

    def progress() -> float:
        return settings.progress(step, time.monotonic() - began)

    def rates() -> Iterator[float]:
        while (done := progress()) < 1:
            yield rate_at(done, peak)

    def snapshot() -> Checkpoint:
        seconds = time.monotonic() - began
        return Checkpoint(trainer.weights, trainer.optimizer_state, step, seconds, tuple(curve))

    def on_step(_: int, loss: float) -> None:
        nonlocal step, last_saved
        step += 1
        losses.append(loss)
        if on_progress:
            on_progress(min(progress(), 1), step, float(np.mean(losses[-50:])))
        if progress() * _CURVE_POINTS >= len(curve) + 1:
            curve.append({"step": step, "loss": float(np.mean(losses)), **score()})
            losses.clear()
        if time.monotonic() - last_saved > _CHECKPOINT_SECONDS:
            snapshot().save(checkpoint_path, run_id)
            last_saved = time.monotonic()

    try:
        trainer.run(rates(), on_step=on_step)
    except KeyboardInterrupt:
        snapshot().save(checkpoint_path, run_id)
        raise
    finished = snapshot()
    finished.save(checkpoint_path, run_id)
    return finished


def _scorer(
    trainer: Trainer, start: StartingPoint, samples: Sequence[Sample], scale: float
) -> Callable[[], dict[str, float]]:
    if not samples:
        return dict
    architecture = architecture_named(start.architecture)
    pool = BoardPool(
        start.framing.with_scales(samples),
        scale,
        np.random.default_rng(0),
        architecture.takes_golden,
        max_bytes=60_000_000,
        two_pass=start.framing.is_two_pass,
    )
    views = [board.fine for board in pool.boards]
    if architecture.class_agnostic:
        for view in views:
            view.boxes = replace(view.boxes, labels=(UNNAMED,) * len(view.boxes))

    def score() -> dict[str, float]:
        detect = trainer.detector.detect_once
        summary = summarise(
            [BoardDetections(detect(v.image, v.golden, 0.05), v.boxes) for v in views], {}
        )
        return {key: summary[key] for key in ("map50", "map50_95")}

    return score


def _run_id(start: StartingPoint, samples: Sequence[Sample], settings: TrainingSettings) -> str:
    digest = hashlib.sha256(
        repr((settings, start.architecture, start.classes, start.framing)).encode()
    )
    for name in sorted(start.weights):
        digest.update(start.weights[name].tobytes())
    for sample in samples:
        digest.update(repr((sample.image.name, sample.boxes.labels, bool(sample.golden))).encode())
        digest.update(sample.boxes.xyxy.tobytes())
    return digest.hexdigest()
