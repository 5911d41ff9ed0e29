"""The local and centralized arms: one set of boards, trained as `fedaoi train` does."""

import time
from dataclasses import replace
from pathlib import Path

from fedaoi.study import state
from fedaoi.study.plan import Run
from fedaoi.study.scoring import curve_stops, score, starting_point
from federation.tensors import add_prefix, strip_prefix
from models.networks.architectures import architecture_named
from models.training.loop import rate_at
from models.training.trainer import Trainer

_STEPS_A_CHECKPOINT = 100


def train_single_site(run: Run, folder: Path) -> state.RunRecord:
    """Train and score a run that has one site, going on from its checkpoint if there is one."""
    (boards,) = run.sites.values()
    model = starting_point(run, run.classes)
    saved = state.load_checkpoint(folder / state.CHECKPOINT)
    record, tensors = saved or (state.RunRecord(), add_prefix(model.weights, "weights"))
    began = time.monotonic() - record.seconds
    trainer = Trainer(
        strip_prefix(tensors, "weights"),
        model.architecture,
        model.classes,
        boards,
        scale=run.scale,
        framing=run.framing,
        seed=(run.seed, record.steps),
        planned_steps=run.steps,
        optimizer_state=strip_prefix(tensors, "optimizer"),
    )
    peak = architecture_named(model.architecture).learning_rate
    scored = curve_stops(run.steps, run.training.curve_points)
    for stop in sorted({*scored, *range(0, run.steps, _STEPS_A_CHECKPOINT)}):
        if stop <= record.steps:
            continue
        trainer.run([rate_at(step / run.steps, peak) for step in range(record.steps, stop)])
        record.steps = stop
        if stop in scored:
            trained = replace(model, weights=trainer.weights)
            record.record_scores(score(run, trained, [boards], folder))
        record.seconds = time.monotonic() - began
        tensors = add_prefix(trainer.weights, "weights")
        tensors |= add_prefix(trainer.optimizer_state, "optimizer")
        state.save_checkpoint(folder / state.CHECKPOINT, record, tensors)
        state.save_progress(folder, record.steps, record.seconds)
    if run.arm == "centralized":
        record.bytes_up = sum(sample.image.stat().st_size for sample in boards)
    return record
