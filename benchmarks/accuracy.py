"""The detector's accuracy on public data. Prints one line of JSON.

python -m benchmarks.accuracy neu-det|solder|random|unseen|deeppcb|starter
"""

import json
import time
from collections.abc import Sequence
from enum import StrEnum
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import typer

from benchmarks.support.commands import fedaoi, public_data
from boards.boxes import Boxes, intersections
from boards.dataset import read_dataset
from boards.disturbance import disturb
from boards.images import read_image
from boards.samples import Sample
from boards.synthetic import Design, Look, render
from models.evaluation.metrics import summarise
from models.evaluation.samples import FLOOR, outcome_of
from models.folder import STARTER, ModelFolder
from models.golden import Golden
from models.inspector import Inspector, Recipe

_MINUTES = {"neu-det": 19.0, "solder": 14.0, "random": 27.0, "unseen": 14.0, "deeppcb": 22.0}
_PHOTOS_OF_EACH_CLEAN_BOARD = 10
_ENOUGH_TEST_BOXES = 10


class Task(StrEnum):
    NEU_DET = "neu-det"
    SOLDER = "solder"
    RANDOM = "random"
    UNSEEN = "unseen"
    DEEPPCB = "deeppcb"
    STARTER = "starter"


def main(
    task: Task,
    minutes: float | None = None,
    threads: int = 1,
    runs: Path = Path("runs"),
    reuse: bool = False,
) -> None:
    """With --reuse, score the model that an earlier run left under --runs."""
    data = public_data()
    if task == Task.STARTER:
        print(json.dumps(_starter(data)))
        return
    boards: list[object] = [data / "hripcb"]
    splits = [data / "splits" / f"{task}-{part}.txt" for part in ("train", "test")]
    if task == Task.DEEPPCB:
        boards = [data / "deeppcb", "--with-golden"]
        splits = [data / "deeppcb" / name for name in ("trainval.txt", "test.txt")]
    architecture: list[str] = []
    if task in (Task.NEU_DET, Task.SOLDER):
        boards, splits, architecture = [data / task], [Path("train"), Path("test")], ["--arch=auto"]
    model = runs / task
    result: dict[str, Any] = {}
    if not reuse:
        began = time.monotonic()
        budget = ("--minutes", minutes or _MINUTES[task], "--threads", threads)
        trained = fedaoi(
            "train", *boards, "--split", splits[0], "--out", model, *budget, *architecture
        )
        taken = round((time.monotonic() - began) / 60, 1)
        result = {"minutes": taken, "peak_mb": trained.peak_mb}
    manifest = ModelFolder.open(model).manifest
    result |= {"architecture": manifest.architecture, "scale": manifest.scale}
    result["steps"] = manifest.metrics["training"]["steps"]
    scores = fedaoi("evaluate", *boards, "--split", splits[1], "--model", model, "--json").output
    result |= _brief(json.loads(scores))
    if task == Task.SOLDER:
        rows = json.loads(scores)["classes"].values()
        enough = [row["map50"] for row in rows if row["defects"] >= _ENOUGH_TEST_BOXES]
        result["map50_with_enough_boxes"] = {
            "classes": len(enough),
            "map50": round(fmean(enough), 3),
        }
    if task in (Task.RANDOM, Task.UNSEEN):
        inspector = Inspector(ModelFolder.open(model))
        test = read_dataset(data / "hripcb", split=splits[1], with_golden=True).samples
        result["golden"] = _disturbed(inspector, test, skip_unchanged=True)
        result["false_calls_a_clean_board"] = _false_calls(inspector, test, with_golden=False)
        result["golden_false_calls_a_clean_board"] = _false_calls(inspector, test, with_golden=True)
    print(json.dumps({"task": task, **result}))


def _starter(data: Path) -> dict[str, Any]:
    inspector = Inspector(ModelFolder.open(STARTER))
    result: dict[str, Any] = {"task": "starter", "model": inspector.folder.manifest.id}
    for name in ("random", "unseen"):
        split = data / "splits" / f"{name}-test.txt"
        alone = fedaoi("evaluate", data / "hripcb", "--split", split, "--json").output
        test = read_dataset(data / "hripcb", split=split, with_golden=True).samples
        result[name] = {
            "alone": _brief(json.loads(alone)),
            "golden": _disturbed(inspector, test, skip_unchanged=True),
            "golden_no_skipping": _disturbed(inspector, test, skip_unchanged=False),
            "golden_false_calls_a_clean_board": _false_calls(inspector, test, with_golden=True),
        }
    return result | {"large_synthetic_defects": _large_defects(inspector)}


def _large_defects(inspector: Inspector) -> dict[str, Any]:
    """The share of boards with one defect of 100 px or more that get a call on it."""
    caught = []
    for seed in range(2_000_000, 2_000_060):
        design, look = Design.random(seed), Look.random(seed)
        image, truth = render(design, look, seed, defects=1, large=True)
        if truth and truth.sizes_wh.max() >= 100:
            recipes = (Recipe(), Recipe(golden=Golden(render(design, look, seed + 1)[0])))
            calls = [inspector.inspect(image, recipe).defects for recipe in recipes]
            caught.append([intersections(found.xyxy, truth.xyxy).any() for found in calls])
    alone, golden = np.mean(caught, axis=0).round(2).tolist()
    return {"boards": len(caught), "alone": alone, "golden": golden}


@cache
def _golden(path: Path) -> Golden:
    return Golden(read_image(path))


def _disturbed(
    inspector: Inspector, samples: Sequence[Sample], skip_unchanged: bool
) -> dict[str, Any]:
    outcomes, errors, seconds = [], 0, 0.0
    for seed, sample in enumerate(samples):
        assert sample.golden
        image, boxes = disturb(read_image(sample.image), sample.boxes, seed)
        recipe = Recipe(golden=_golden(sample.golden), floor=FLOOR, skip_unchanged=skip_unchanged)
        began = time.perf_counter()
        inspection = inspector.inspect(image, recipe)
        seconds += time.perf_counter() - began
        errors += inspection.verdict == "error"
        outcomes.append(outcome_of(Sample(sample.image, boxes), inspection))
    summary = summarise(outcomes, inspector.folder.manifest.thresholds)
    return {**_brief({**summary, "errors": errors}), "ms": round(1000 * seconds / len(samples))}


def _false_calls(inspector: Inspector, samples: Sequence[Sample], with_golden: bool) -> float:
    """On fresh photos of the clean board of each design among `samples`."""
    calls: list[int] = []
    for path in sorted({sample.golden for sample in samples if sample.golden}):
        golden = _golden(path)
        for _ in range(_PHOTOS_OF_EACH_CLEAN_BOARD):
            photo = disturb(golden.image, Boxes.of(), seed=len(calls))[0]
            inspection = inspector.inspect(photo, Recipe(golden=golden if with_golden else None))
            calls.append(len(inspection.defects) + (inspection.verdict == "error"))
    return round(sum(calls) / len(calls), 3)


def _brief(summary: dict[str, Any]) -> dict[str, Any]:
    scores = {key: round(value, 3) for key, value in summary.items() if key != "classes"}
    by_class = {name: round(row["map50"], 3) for name, row in summary["classes"].items()}
    return {**scores, "map50_by_class": by_class}


if __name__ == "__main__":
    typer.run(main)
