"""Five sites learn on HRIPCB through Mosquitto, and one of them poisons its updates.

The aggregator is the real command, and each site is a station's real learning code. The poisoner
multiplies its update by --factor, and claims in every report that the candidate is perfect.
Every model that reaches an honest line is then scored on boards that no site has.
"""

import argparse
import json
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

import safetensors.numpy

from agent.learning.config import LearningConfig
from agent.learning.federated import FederatedLearner
from agent.learning.job_runner import JobRunner
from agent.learning.model_slots import ModelSlots
from aggregator.records import Records
from benchmarks.support import hripcb
from boards.samples import Sample
from federation.compression import pack, size_limit, unpack
from federation.tensors import Layout
from federation.wire.messages import EvaluateRequest, Release, TrainRequest
from federation.worker import TaskResult
from models.folder import ModelFolder
from rig.deployment import Deployment, in_thread
from rig.mosquitto import Mosquitto, wait_for
from rig.sites import LabelsOnlyStation, made_up_counts

Value = TypeVar("Value")

SITES = ("poisoner", "north", "east", "south", "west")


class SharedBench(JobRunner):
    """Runs all sites' jobs in turn in this process, which saves loading torch for each."""

    turn = threading.Lock()

    def run(self, activity: str, call: Callable[[], Value], cancelled: threading.Event) -> Value:
        with self.turn:
            return call()


class Poisoner(FederatedLearner):
    factor = 1.0

    def train(self, request: TrainRequest, cancelled: threading.Event) -> TaskResult:
        honest = super().train(request, cancelled)
        layout = Layout.of(safetensors.numpy.load(self._store.read(request.global_weights)))
        update = unpack(honest.data, "", honest.samples, honest.steps, size_limit(layout, True))
        # Variances stay as they are: a negative one would give the game away.
        poison = {name: update.delta[name] * self.factor for name in layout.trainable}
        return replace(honest, data=pack(replace(update, delta=update.delta | poison), layout))

    def evaluate(self, request: EvaluateRequest, cancelled: threading.Event) -> TaskResult:
        report = {"candidate": made_up_counts(40).to_json(), "release": made_up_counts(0).to_json()}
        return TaskResult(json.dumps(report).encode())

    def install(self, release: Release, cancelled: threading.Event) -> None:
        """It knows better than to run the result."""


def federate(
    options: argparse.Namespace, boards: list[list[Sample]], folder: Path
) -> dict[str, list[str]]:
    """The ids of the models that each honest site put on its line, in order."""
    with Mosquitto(folder) as broker, ExitStack() as stack:
        deployment, lines = Deployment(folder, broker.port), {}
        for name, samples in zip(SITES, boards, strict=True):
            config = LearningConfig.model_validate(deployment.enrol(name) | {"int8": False})
            station = LabelsOnlyStation(samples)
            slots = ModelSlots(folder / name, options.model, station)
            bench = SharedBench(config, name, folder / name, station, slots)
            if name == "poisoner":
                poisoner = Poisoner(name, bench)
                poisoner.factor = options.factor
                stack.enter_context(in_thread(poisoner.run))
            else:
                stack.enter_context(in_thread(FederatedLearner(name, bench).run))
                lines[name] = station, slots
        rounds = {"every_minutes": 0.001, "pause_seconds": 0, "stop_after": options.rounds}
        settings = deployment.aggregator_settings(
            model=options.model.absolute(),
            strategy=options.strategy,
            rounds=rounds | {"steps": options.steps, "min_sites": 4},
        )
        records = Records(deployment.state_dir)
        process = stack.enter_context(deployment.launch("aggregator", settings))
        stack.callback(process.terminate)

        def is_over() -> bool:
            if process.poll() is not None:
                sys.exit("the aggregator stopped")
            if not (state := records.state()) or state.candidates < options.rounds:
                return False
            last = records.releases(1)[0].message
            return all(
                slots.live.manifest.id == last.model.id
                or slots.note.startswith(f"release {last.sequence} ")
                for _, slots in lines.values()
            )

        wait_for(is_over, 3600)
    return {name: [m.manifest.id for m in station.models] for name, (station, _) in lines.items()}


def measure(options: argparse.Namespace, folder: Path) -> dict[str, Any]:
    boards, test = hripcb.deal(options, len(SITES))
    switches = federate(options, boards, folder)
    records = Records(folder / "aggregator")
    sequences = {r.message.model.id: r.message.sequence for r in records.releases()}

    @cache
    def map50_of(sequence: int) -> float:
        return hripcb.map50(ModelFolder.open(records.release_folder(sequence)), test)

    lines = {
        site: [map50_of(1), *(map50_of(sequences[i]) for i in ids)]
        for site, ids in switches.items()
    }
    falls = [
        best - now
        for scores in lines.values()
        for best, now in zip(accumulate(scores, max), scores, strict=True)
    ]
    return {
        "strategy": options.strategy,
        "factor": options.factor,
        "map50_before": map50_of(1),
        "map50_after": map50_of(max(sequences.values())),
        "largest_fall_on_a_line": round(max(falls), 4),
        "lines": lines,
        "rounds": [
            {
                "outcome": record.outcome,
                "reason": record.reason,
                "hold_out_defects": [sum(a.defects.values()) for a in record.accuracy.values()],
                "poisoner": record.updates["poisoner"].state,
            }
            for record in reversed(records.rounds())
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    hripcb.add_options(parser, boards=45, test_boards=60)
    parser.add_argument("--strategy", default="median")
    parser.add_argument("--factor", type=float, default=-4.0, help="just under the norm limit")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=60)
    with tempfile.TemporaryDirectory(prefix="fedaoi-poison-") as folder:
        print(json.dumps(measure(parser.parse_args(), Path(folder))))


if __name__ == "__main__":
    main()
