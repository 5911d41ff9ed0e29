"""What compressing updates costs in mAP50: two sites on HRIPCB, with FedAvg.

`cost` compares the final model with the one that the very same updates give when summed exactly,
so it is the rounding of every round and nothing else. `cost_in_separate_runs` compares with a
whole second run without compression. That holds training's own noise too, and can go either way.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from benchmarks.support import hripcb
from boards.samples import Sample
from export.folder import export_folder
from federation.compression import pack, size_limit, unpack
from federation.engine import Aggregation, GlobalModel
from federation.local import LocalRound
from federation.screening import NO_LIMITS
from federation.strategies import make_strategy
from federation.tensors import Layout, Tensors
from models.folder import ModelFolder
from models.training.finetune import FineTunePlan, fine_tune


@dataclass
class Run:
    global_model: GlobalModel
    unrounded: GlobalModel
    ratios: list[float] = field(default_factory=list)


def federate(
    start: ModelFolder, sites: list[list[Sample]], options: argparse.Namespace, compress: bool
) -> Run:
    strategy, manifest, weights = make_strategy(), start.manifest, start.load_weights()
    plan, layout = strategy.plan(options.steps), Layout.of(weights)
    run = Run(GlobalModel(weights), GlobalModel(weights))
    optimizer_states: dict[int, Tensors] = {}
    for number in range(options.rounds):
        received = Aggregation(strategy, run.global_model, plan)
        exact = Aggregation(strategy, run.unrounded, plan, NO_LIMITS)
        for site, samples in enumerate(sites):
            seed = 1000 * options.seed + len(sites) * number + site
            tuned = fine_tune(
                run.global_model.weights,
                manifest.architecture,
                manifest.classes,
                samples,
                FineTunePlan(plan.steps, optimizer=plan.optimizer, seed=seed),
                scale=manifest.scale,
                optimizer_state=optimizer_states.get(site),
            )
            optimizer_states[site] = tuned.optimizer_state
            counts = len(samples), tuned.steps
            update = LocalRound(plan, run.global_model.weights).update(
                str(site), tuned.weights, *counts
            )
            exact.add(update)
            if compress:
                data = pack(update, layout)
                run.ratios.append(layout.float32_bytes / len(data))
                update = unpack(data, update.site, *counts, size_limit(layout, controls=False))
            received.add(update)
        run.global_model, run.unrounded = (
            received.finish().global_model,
            exact.finish().global_model,
        )
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    hripcb.add_options(parser, boards=60, test_boards=115)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=60)
    options = parser.parse_args()
    sites, test = hripcb.deal(options, 2)
    start = ModelFolder.open(options.model)

    def score(global_model: GlobalModel) -> float:
        facts = start.manifest.model_dump(
            include={"architecture", "classes", "scale", "thresholds"}
        )
        with tempfile.TemporaryDirectory(prefix="fedaoi-compression-") as folder:
            return hripcb.map50(
                export_folder(global_model.weights, Path(folder) / "model", **facts), test
            )

    run, plain = (federate(start, sites, options, compress) for compress in (True, False))
    compressed, unrounded, separate = (
        score(run.global_model),
        score(run.unrounded),
        score(plain.global_model),
    )
    result = {
        "compression": round(fmean(run.ratios), 2),
        "map50_compressed": compressed,
        "map50_exact": unrounded,
        "cost": round(unrounded - compressed, 4),
        "map50_separate_run": separate,
        "cost_in_separate_runs": round(separate - compressed, 4),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
