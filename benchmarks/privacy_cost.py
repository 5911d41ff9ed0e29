"""What secure aggregation and differential privacy cost in mAP50: three sites on HRIPCB.

`secure` compares the final model with the one that the very same updates give in plain rounds, so
it is the cost of rounding. Masks cancel exactly, and are left out.
Each budget of differential privacy is a run of its own, and is spent over all its rounds.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np
import safetensors.numpy

from agent.learning.config import PrivacyConfig
from agent.learning.jobs import ModelSpec, TrainJob, make_update
from benchmarks.support import hripcb
from export.folder import export_folder
from federation.compression import size_limit, unpack
from federation.engine import Aggregation, GlobalModel
from federation.privacy import packing
from federation.privacy.accounting import noise_multiplier_for
from federation.privacy.gaussian import GaussianMechanism
from federation.privacy.update_vector import UpdateVector
from federation.screening import NO_LIMITS
from federation.strategies import FedAvg
from federation.tensors import Layout, Tensors
from federation.update import Update
from federation.wire.secure_messages import SecurePlan
from models.errors import ModelError
from models.folder import ModelFolder

SITES = 3


class Trial:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self._options, self._scratch = options, scratch
        self._sites, self._test = hripcb.deal(options, SITES)
        self._start = ModelFolder.open(options.model)
        self.first, self._plan = self._start.load_weights(), FedAvg().plan(options.steps)

    def secure(self) -> tuple[Tensors, Tensors]:
        """The weights from secure sums, and from the same updates summed exactly."""
        secure = exact = self.first
        rng = np.random.default_rng(self._options.seed)
        invited = dict.fromkeys(map(str, range(SITES)), "")
        plan = SecurePlan(invited=invited, max_samples=600)
        for number in range(self._options.rounds):
            updates = list(self._updates(secure, number, "secure", None))
            layout = UpdateVector(secure, self._plan, plan)
            sent = [packing.to_bytes(layout.encode(one, rng), layout.wide) for one in updates]
            total = reduce(np.add, (packing.from_bytes(data, layout.wide) for data in sent))
            secure = self._combined(secure, [layout.decode(total, SITES)])
            exact = self._combined(exact, updates)
        return secure, exact

    def private(self, mechanism: GaussianMechanism) -> Tensors:
        weights = self.first
        for number in range(self._options.rounds):
            updates = self._updates(weights, number, repr(mechanism), mechanism)
            weights = self._combined(weights, list(updates))
        return weights

    def _updates(
        self, weights: Tensors, number: int, run: str, mechanism: GaussianMechanism | None
    ) -> Iterator[Update]:
        manifest, limit = self._start.manifest, size_limit(Layout.of(weights), controls=False)
        design = ModelSpec(
            manifest.architecture, manifest.classes, manifest.scale, manifest.framing
        )
        safetensors.numpy.save_file(weights, file := self._scratch / "global")
        for site, samples in enumerate(self._sites):
            seed, state = SITES * number + site, self._scratch / f"{run} {site}"
            job = TrainJob(file, design, self._plan, samples, state, seed, threads=1)
            data = make_update(job, None, mechanism)
            yield unpack(data, str(site), len(samples), self._plan.steps, limit)

    def _combined(self, weights: Tensors, updates: list[Update]) -> Tensors:
        model = GlobalModel(weights)
        aggregation = Aggregation(FedAvg(), model, self._plan, NO_LIMITS)
        for update in updates:
            aggregation.add(update)
        return aggregation.finish().global_model.weights

    def map50(self, weights: Tensors) -> float:
        manifest = self._start.manifest
        facts = {
            name: getattr(manifest, name)
            for name in ("architecture", "classes", "scale", "framing", "thresholds")
        }
        return hripcb.map50(export_folder(weights, self._scratch / "model", **facts), self._test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    hripcb.add_options(parser, boards=60, test_boards=115)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--epsilon", type=float, nargs="*", default=[2, 8])
    parser.add_argument("--clip-norm", type=float, nargs="*", default=[PrivacyConfig().clip_norm])
    parser.add_argument("--only-private", action="store_true")
    options, delta = parser.parse_args(), PrivacyConfig().delta
    with tempfile.TemporaryDirectory(prefix="fedaoi-privacy-") as scratch:
        trial = Trial(options, Path(scratch))
        print(json.dumps({"untrained": trial.map50(trial.first)}), flush=True)
        if not options.only_private:
            secure, exact = map(trial.map50, trial.secure())
            cost = round(exact - secure, 4)
            print(json.dumps({"secure": secure, "exact": exact, "cost": cost}), flush=True)
        for epsilon in options.epsilon:
            for clip_norm in options.clip_norm:
                multiplier = noise_multiplier_for(epsilon, delta, options.rounds)
                weights = trial.private(GaussianMechanism(clip_norm, multiplier))
                try:
                    score: float | str = trial.map50(weights)
                except ModelError as error:  # noise can leave a model too unstable to export
                    score = str(error)
                row = {
                    "epsilon": epsilon,
                    "clip_norm": clip_norm,
                    "noise_multiplier": round(multiplier, 2),
                }
                print(json.dumps({**row, "map50": score}), flush=True)


if __name__ == "__main__":
    main()
