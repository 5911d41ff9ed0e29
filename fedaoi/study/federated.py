"""The federated arm: a station's own training job and the aggregator's engine, with no broker."""

import shutil
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from agent.learning.jobs import SGD_RATE, ModelSpec, TrainJob, make_update
from fedaoi.study import ablations, state
from fedaoi.study.config import Method
from fedaoi.study.datasets import BoardSet, joined
from fedaoi.study.plan import Run, allocate_steps
from fedaoi.study.scoring import curve_stops, score, starting_point
from federation import lifecycle
from federation.compression import size_limit, unpack
from federation.engine import Aggregation, GlobalModel
from federation.tensors import Layout, Tensors, add_prefix, strip_prefix
from federation.update import LocalPlan, Update
from models.networks.classes import remap_classes
from models.training.finetune import round_rate


def federate(run: Run, method: Method, folder: Path) -> state.RunRecord:
    # A killed run leaves optimiser state here that is ahead of its checkpoint.
    shutil.rmtree(scratch := folder / "scratch", ignore_errors=True)
    scratch.mkdir()
    record = _Federation(run, method, folder, scratch).finish()
    shutil.rmtree(scratch)
    return record


class _Federation:
    def __init__(self, run: Run, method: Method, folder: Path, scratch: Path) -> None:
        self._run, self._method, self._folder, self._scratch = run, method, folder, scratch
        self._strategy = method.strategy()
        late = run.newcomer.classes if run.newcomer else ()
        self._model = starting_point(run, [name for name in run.classes if name not in late])
        self._global_model, self._record = GlobalModel(self._model.weights), state.RunRecord()
        self._sites = run.sites
        self._boards: dict[str, BoardSet] = {}
        saved = state.load_checkpoint(folder / state.CHECKPOINT)
        if saved is None and run.baseline:
            saved = state.load_checkpoint(
                folder.with_name(run.baseline.name) / state.BEFORE_ARRIVAL
            )
        if saved:
            self._restore(*saved)

    def finish(self) -> state.RunRecord:
        run, record = self._run, self._record
        arrival = run.newcomer.round if run.newcomer else 0
        scored = {*curve_stops(run.training.rounds, run.training.curve_points), arrival - 1}
        began = time.monotonic() - record.seconds
        first = record.rounds + 1
        for number in range(first, run.training.rounds + 1):
            if run.new_boards and number == max(arrival, first):
                self._add_newcomer(resumed=number > arrival)
            self._run_round(number)
            record.rounds, record.steps = number, record.steps + run.round_steps[number - 1]
            if number in scored:
                model = replace(self._model, weights=self._global_model.weights)
                record.record_scores(score(run, model, self._sites.values(), self._folder))
            record.seconds = time.monotonic() - began
            if number == arrival - 1:
                record.before_arrival = record.scores["earlier"]
                self._save(state.BEFORE_ARRIVAL)
            self._save(state.CHECKPOINT)
            state.save_progress(self._folder, record.steps, record.seconds)
        return record

    def _add_newcomer(self, resumed: bool) -> None:
        old, new = self._model.classes, self._run.classes
        self._sites, self._boards = joined(self._run.sites, self._run.newcomer), {}
        self._model = replace(self._model, classes=new)
        if old != new and not resumed:
            # As at the aggregator, a new class makes the strategy forget.
            self._global_model = GlobalModel(remap_classes(self._global_model.weights, old, new))

    def _run_round(self, number: int) -> None:
        shares = allocate_steps(self._run.round_steps[number - 1], self._sites, self._run.training)
        save_file(self._global_model.weights, self._scratch / "global")
        frozen = number >= (self._method.freeze_statistics_from or number + 1)
        with ablations.frozen_statistics() if frozen else nullcontext():
            updates = [self._train(site, steps, number) for site, steps in shares.items()]
        plan = self._plan(max(shares.values()), number)
        aggregation = Aggregation(
            self._strategy,
            self._global_model,
            plan,
            spool_folder=self._scratch,
        )
        combined, refusals = lifecycle.combine(aggregation, updates)
        self._global_model = combined or self._global_model
        self._record.refusals += [f"round {number}, {refusal}" for refusal in refusals]

    def _plan(self, steps: int, number: int) -> LocalPlan:
        method, rate = self._method, self._method.learning_rate
        if method.final_rate < 1:
            usual = round_rate(self._model.architecture)
            rate = rate or (SGD_RATE if self._strategy.optimizer == "sgd" else usual)
            rate *= 1 - (1 - method.final_rate) * (number - 1) / max(
                self._run.training.rounds - 1, 1
            )
        return self._strategy.plan(steps, rate)

    def _train(self, site: str, steps: int, number: int) -> Update:
        weights, plan = self._scratch / "global", self._plan(steps, number)
        correction = None
        if shift := self._global_model.correction(site):
            save_file(shift, correction := self._scratch / "correction")
        seeds = np.random.SeedSequence([self._run.seed, number, list(self._sites).index(site)])
        job = TrainJob(
            weights=weights,
            model=ModelSpec(
                self._model.architecture, self._model.classes, self._run.scale, self._run.framing
            ),
            plan=plan,
            samples=self._training_boards(site),
            optimizer_file=self._scratch / f"{site}.optimizer",
            seed=int(seeds.generate_state(1)[0]),
            threads=1,
        )
        packed = make_update(job, correction)
        self._record.bytes_up += len(packed)
        self._record.bytes_down += sum(
            path.stat().st_size for path in (weights, correction) if path
        )
        limit = size_limit(Layout.of(self._global_model.weights), plan.controls)
        return unpack(packed, site, len(self._sites[site]), steps, limit)

    def _training_boards(self, site: str) -> BoardSet:
        if site not in self._boards:
            boards, count = self._sites[site], self._method.synthetic_boards
            first = (1000 * self._run.seed + list(self._sites).index(site)) * count
            seeds = range(first, first + count)
            drawn = ablations.synthetic(boards, self._model.classes, seeds, self._scratch)
            own = ablations.masked(boards) if self._method.mask_absent_classes else boards
            self._boards[site] = own + drawn
        return self._boards[site]

    def _save(self, name: str) -> None:
        tensors = add_prefix(self._global_model.weights, "weights") | add_prefix(
            self._global_model.memory, "memory"
        )
        for site in self._sites:
            if (optimizer := self._scratch / f"{site}.optimizer").exists():
                tensors |= add_prefix(load_file(optimizer), f"{site}/optimizer")
            if site in self._global_model.latest:
                tensors |= add_prefix(self._global_model.latest[site]().control, f"{site}/control")
        state.save_checkpoint(self._folder / name, self._record, tensors)

    def _restore(self, record: state.RunRecord, tensors: Tensors) -> None:
        run, latest = self._run, {}
        arrived = run.newcomer is not None and record.rounds >= run.newcomer.round
        for site, boards in joined(run.sites, run.newcomer if arrived else None).items():
            if optimizer := strip_prefix(tensors, f"{site}/optimizer"):
                save_file(optimizer, self._scratch / f"{site}.optimizer")
            if control := strip_prefix(tensors, f"{site}/control"):
                latest[site] = partial(Update, site, len(boards), 0, {}, control)
        self._global_model = GlobalModel(
            strip_prefix(tensors, "weights"), strip_prefix(tensors, "memory"), latest
        )
        self._record = record
