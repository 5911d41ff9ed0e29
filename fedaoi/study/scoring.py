"""A run's weights on the test boards, by way of ONNX and the inspector, as on the line."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from export.folder import export_folder
from fedaoi.label_sums import inherited_sums, sums_of_labels
from fedaoi.study.datasets import BoardSet, Newcomer
from fedaoi.study.plan import Run
from models.errors import ModelError
from models.evaluation.metrics import BoardDetections, summarise
from models.evaluation.mistakes import confusion_matrix
from models.evaluation.samples import inspect_samples, outcome_of
from models.inspector import Inspector
from models.networks.architectures import architecture_named
from models.networks.starting_point import StartingPoint, open_start, random_start

_site_sums = cache(sums_of_labels)
"""A site's sums are the same at every point of a run's curve."""


def starting_point(run: Run, classes: Sequence[str]) -> StartingPoint:
    if run.start.folder is None:
        return random_start(run.start.architecture, classes, run.seed)
    start = open_start(run.start.folder)
    if start.model_id != run.start.model_id:
        raise ModelError(f"{run.start.folder}: the model was replaced while the study ran")
    return start.with_classes(classes)


def curve_stops(total: int, points: int) -> list[int]:
    """Evenly spaced counts of steps or rounds, ending with the last."""
    return sorted({-(-total * point // points) for point in range(1, points + 1)})


def score(
    run: Run, model: StartingPoint, sites: Iterable[BoardSet], folder: Path
) -> dict[str, Any]:
    """Export `model`, which the boards of `sites` have trained, and score it on the test boards.

    Thresholds stay those of the first model: none is fitted to the test boards.
    """
    sums = inherited_sums(run.start.folder)
    if architecture_named(model.architecture).class_agnostic:
        sums = sum((_site_sums(boards, run.framing, run.scale) for boards in sites), sums)
    exported = export_folder(
        model.weights,
        folder / "model",
        architecture=model.architecture,
        classes=model.classes,
        scale=run.scale,
        framing=run.framing,
        thresholds=model.thresholds,
        parent=model.model_id,
        sums=sums,
    )
    thresholds = exported.manifest.thresholds
    results = list(inspect_samples(Inspector(exported, 1, "onnxruntime"), run.test))
    outcomes = [outcome_of(*pair) for pair in results]
    scores = summarise(outcomes, thresholds)
    by_design: dict[str, list[BoardDetections]] = {}
    for sample, outcome in zip(run.test, outcomes, strict=True):
        if sample.group and sample.boxes:
            by_design.setdefault(sample.group, []).append(outcome)
    scores["designs"] = {
        name: summarise(by_design[name], {})["map50"] for name in sorted(by_design)
    }
    scores["confusion"] = confusion_matrix(outcomes, run.classes, thresholds).tolist()
    scores["errors"] = [f"{s.image.name}: {i.reason}" for s, i in results if i.verdict == "error"]
    if run.newcomer:
        scores |= _old_and_new(run, run.newcomer, outcomes)
    return scores


def _old_and_new(
    run: Run, newcomer: Newcomer, outcomes: Sequence[BoardDetections]
) -> dict[str, Any]:
    def part(late: bool, boards: Sequence[BoardDetections]) -> Mapping[str, float]:
        classes = summarise(boards, {})["classes"]
        return {
            name: row["map50"]
            for name, row in classes.items()
            if not newcomer.classes or (name in newcomer.classes) == late
        }

    groups = [sample.group for sample in run.test]
    scores: dict[str, Any] = {}
    for key, late in (("earlier", False), ("newcomer", True)):
        mine = [
            (group, outcome)
            for group, outcome in zip(groups, outcomes, strict=True)
            if not newcomer.designs or (group in newcomer.designs) == late
        ]
        classes = part(late, [outcome for _, outcome in mine])
        designs = {
            name: part(late, [outcome for group, outcome in mine if group == name])
            for name in sorted({group for group, _ in mine} - {""})
        }
        scores[key] = {
            "map50": fmean(classes.values() or [0.0]),
            "classes": classes,
            "designs": {name: fmean(rows.values()) for name, rows in designs.items() if rows},
        }
    return scores
