"""What one site's rounds make a model forget, on NEU-DET's real defects. A line of JSON an arm.

python -m benchmarks.forgetting [--architecture NAME]

A model learns four classes. It then gains the other two at a site that has labels of only those,
in one round. `plain` is that round with no pseudo-rehearsal, at the default architecture's rate.
"""

import json
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
import typer

from benchmarks.support.commands import public_data
from boards.dataset import read_dataset
from boards.samples import Sample
from export.folder import export_folder
from fedaoi.label_sums import sums_of_labels
from models.evaluation.metrics import summarise
from models.evaluation.samples import inspect_samples, outcome_of
from models.folder import Weights
from models.inspector import Inspector
from models.networks.architectures import FOR_MANY_SIZES, architecture_named
from models.networks.building import initial_weights
from models.networks.classes import remap_classes
from models.training.finetune import ROUND_RATE, FineTunePlan, fine_tune, round_rate
from models.training.sizing import DefectSizes, choose_framing, choose_scale

NEW = ("patches", "rolled_in_scale")


def main(architecture: str = FOR_MANY_SIZES, first_steps: int = 500, steps: int = 200) -> None:
    train, test = (
        read_dataset(public_data() / "neu-det", split=Path(s)) for s in ("train", "test")
    )
    old = [name for name in train.classes if name not in NEW]
    classes, entry = [*old, *NEW], architecture_named(architecture)
    sizes = DefectSizes.of(np.vstack([sample.boxes.sizes_wh for sample in train.samples]))
    framing = choose_framing(entry, sizes)
    scale = choose_scale(framing, sizes, train.samples)

    # As in a fleet, the classifier has the sums of all classes, whichever site labelled them.
    sums = sums_of_labels(train.samples, framing, scale) if entry.class_agnostic else None

    def trained(
        weights: Weights, names: Sequence[str], own: Collection[str], plan: FineTunePlan
    ) -> Weights:
        boards: list[Sample] = [s for s in train.samples if set(s.boxes.labels) <= set(own)]
        tuned = fine_tune(weights, architecture, names, boards, plan, scale=scale, framing=framing)
        return tuned.weights

    def report(arm: str, weights: Weights) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            folder = export_folder(
                weights,
                Path(scratch) / "model",
                architecture=architecture,
                classes=classes,
                scale=scale,
                framing=framing,
                thresholds={},
                sums=sums,
            )
            results = inspect_samples(Inspector(folder, threads=1), test.samples)
            rows = summarise([outcome_of(*pair) for pair in results], {})["classes"]
        means = {
            part: round(fmean(rows[name]["map50"] for name in names), 3)
            for part, names in (("old", old), ("new", NEW))
        }
        print(json.dumps({"architecture": architecture, "arm": arm, **means}), flush=True)

    first = trained(
        initial_weights(architecture, old), old, old, FineTunePlan(first_steps, entry.learning_rate)
    )
    report("before", first := remap_classes(first, old, classes))
    report(
        "plain",
        trained(first, classes, NEW, FineTunePlan(steps, ROUND_RATE, hold_absent_classes=False)),
    )
    report("default", trained(first, classes, NEW, FineTunePlan(steps, round_rate(architecture))))


if __name__ == "__main__":
    typer.run(main)
