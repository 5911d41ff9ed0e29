"""`fedaoi evaluate`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from boards.errors import DataError
from boards.formats.entries import Purpose
from fedaoi.commands.data_options import (
    ClassMap,
    Data,
    Split,
    UnlabelledAreClean,
    WithGolden,
    load_dataset,
    printable,
    report_problems,
)
from fedaoi.commands.model_options import Json, Model, Runtime, Scale, Threads

if TYPE_CHECKING:
    from boards.samples import Sample

_COLUMNS = {"precision": "precision", "recall": "recall", "map50": "mAP50", "map50_95": "mAP50-95"}


def evaluate(
    data: Data,
    model: Model = None,
    split: Split = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.html into this folder.")
    ] = None,
    scale: Scale = None,
    with_golden: WithGolden = False,
    class_map: ClassMap = None,
    unlabelled_are_clean: UnlabelledAreClean = False,
    runtime: Runtime = "onnxruntime",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Score a model on labelled boards."""
    from rich.console import Console
    from rich.progress import track

    from models.evaluation.metrics import summarise
    from models.evaluation.mistakes import rates_per_board
    from models.evaluation.samples import inspect_samples, outcome_of
    from models.folder import STARTER, ModelFolder
    from models.inspector import Inspector

    folder = ModelFolder.open(model or STARTER)
    classes = folder.manifest.classes
    samples = load_dataset(
        data,
        split=split,
        purpose=Purpose.SCORING,
        with_golden=with_golden,
        class_map=class_map,
        known_classes=classes,
        unlabelled_are_clean=unlabelled_are_clean,
    ).samples
    samples = _unseen(samples, model or STARTER, data, split)
    if not any(sample.boxes for sample in samples):
        raise DataError(f"{data}: has no labelled defect to score against")
    console = Console(stderr=True)
    shown = track(samples, "inspecting", console=console, disable=not console.is_terminal)
    results = list(inspect_samples(Inspector(folder, threads, runtime), shown, scale))
    errors = [f"{s.image.name} counts as missed: {i.reason}" for s, i in results if i.reason]
    report_problems(errors)
    if len(errors) == len(samples):
        raise DataError(f"{data}: none of its boards could be inspected")
    summary = summarise([outcome_of(*pair) for pair in results], folder.manifest.thresholds)
    summary |= rates_per_board(results)
    if report:
        from models.evaluation.report import write_report

        print(f"Report: {write_report(report, folder.manifest, results)}", file=sys.stderr)
    if as_json:
        print(json.dumps({**summary, "images": len(samples), "errors": len(errors)}))
    else:
        _print_table(summary)


def _unseen(
    samples: "Sequence[Sample]", model: Path, data: Path, split: Path | None
) -> "tuple[Sample, ...]":
    """The boards that the model was not trained on, unless `split` asks for the others too."""
    from boards.formats.names import split_named
    from fileio.hashing import file_hash
    from models.evaluation.training_pictures import read_training_pictures

    seen = read_training_pictures(model)
    unseen = tuple(one for one in samples if not (seen and file_hash(one.image) in seen))
    if len(unseen) == len(samples):
        return unseen
    fact = f"{data}: the model was trained on {len(samples) - len(unseen):,} of these "
    fact += f"{len(samples):,} pictures"
    if split and split_named(str(split)) not in ("val", "test"):
        report_problems([f"{fact}, so the figures are better than on new boards"])
        return tuple(samples)
    if not unseen:
        raise DataError(f"{fact}; name boards that it has not seen, or give --split all")
    report_problems([f"{fact}, which are left out"])
    return unseen


def _print_table(summary: dict[str, Any]) -> None:
    rows = [(printable(name), row) for name, row in summary["classes"].items()]
    rows.append(("all", {**summary, "defects": sum(row["defects"] for _, row in rows)}))
    width = max(len(name) for name, _ in rows) + 2
    print(f"{'class':<{width}}{'defects':>8}" + "".join(f"{n:>11}" for n in _COLUMNS.values()))
    for name, row in rows:
        print(f"{name:<{width}}{row['defects']:>8}" + "".join(f"{row[k]:>11.3f}" for k in _COLUMNS))
    print(
        "A board: {escapes_a_board:.2f} escapes, {false_calls_a_board:.2f} false calls".format(
            **summary
        )
    )
