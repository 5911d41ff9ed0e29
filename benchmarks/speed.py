"""File to verdict on full-size photos, against ultralytics' stock YOLOv8n in the same run.

python -m benchmarks.speed [--model runs/random] [--others] [--stages]

The stock models have random weights. They find nothing, which spares them any work on boxes.
"""

import json
import math
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import typer

import models.networks.offline  # noqa: F401

# isort: split
from ultralytics import YOLO

from benchmarks.support.commands import public_data
from benchmarks.support.stages import stage_times
from boards.boxes import Boxes
from boards.disturbance import disturb
from boards.images import encode_image, image_size, read_image, rescale
from models.folder import STARTER, ModelFolder
from models.inspector import Inspection, Inspector, Recipe
from models.reference import fetch_backbone, teach
from models.runtimes import import_onnxruntime, import_openvino, usable_cores

_SCALE = 0.5
_TAUGHT_FROM, _GOOD_OF_EACH = 8, 3
_BASELINE = "ultralytics YOLOv8n, ONNX"
Run = Callable[[Path], object]


def main(
    model: Path = STARTER, repeats: int = 5, others: bool = False, stages: bool = False
) -> None:
    """--others adds other runtimes and models. --stages says where the milliseconds go."""
    import_onnxruntime()
    folder, defective = ModelFolder.open(model), sorted((public_data() / "full-size").glob("*.jpg"))
    inspector = Inspector(folder)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        good, recipes = _teach_each_design(folder, defective, scratch)
        alone = _ours(inspector, lambda _: Recipe(_SCALE))
        taught = _ours(inspector, lambda photo: recipes[_design(photo)])
        stock = _stock(scratch, "yolov8n", "onnx")
        cases: dict[str, tuple[list[Path], dict[str, Run]]] = {
            "good boards": (good, {"fedaoi, with a reference": taught}),
            "defective boards": (
                defective,
                {"fedaoi, with no reference": alone, "fedaoi, with a reference": taught},
            ),
        }
        if others:
            cases["defective boards"][1].update(_others(folder, scratch))
        for boards, (photos, contenders) in cases.items():
            for row in _race(photos, {**contenders, _BASELINE: stock}, repeats):
                print(json.dumps({"boards": boards, **row}), flush=True)
        results = [taught(photo) for photo in good]
        passed = sum(result.verdict == "pass" for result in results)
        print(json.dumps({"good": len(good), "passed": passed}))
        for boards, (photos, contenders) in cases.items() if stages else ():
            for name, run in list(contenders.items())[:2]:
                print(json.dumps({"boards": boards, "name": name, **stage_times(run, photos)}))


def _design(photo: Path) -> str:
    return photo.name.partition("_")[0]


def _teach_each_design(
    folder: ModelFolder, photos: Sequence[Path], scratch: Path
) -> tuple[list[Path], dict[str, Recipe]]:
    """Good photos that were not taught from, and the recipes. Clean boards come at half size."""
    good, recipes = [], {}
    for design in sorted(set(map(_design, photos))):
        clean = rescale(read_image(public_data() / f"hripcb/PCB_USED/{design}.JPG"), 2)
        paths = [scratch / f"{design}_{n}.jpg" for n in range(_TAUGHT_FROM + _GOOD_OF_EACH)]
        for seed, path in enumerate(paths, 5000 + 100 * int(design)):
            path.write_bytes(encode_image(disturb(clean, Boxes.of(), seed)[0]))
        reference = teach(paths[:_TAUGHT_FROM], fetch_backbone(), folder, scale=_SCALE)
        recipes[design] = Recipe(_SCALE, reference=reference)
        good += paths[_TAUGHT_FROM:]
    return good, recipes


def _race(photos: Sequence[Path], contenders: Mapping[str, Run], repeats: int) -> list[Any]:
    """A run's figure is its mean over the photos, and its speed is against the same run's stock."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for run in contenders.values():
        run(photos[0])
    # Taking turns spreads any drift of the machine over all.
    for _ in range(repeats):
        for name, run in contenders.items():
            time.sleep(0.3)
            began = time.perf_counter()
            for photo in photos:
                run(photo)
            times[name].append(1000 * (time.perf_counter() - began) / len(photos))
    return [
        {
            "name": name,
            **_spread("ms", own),
            **_spread("speed", [a / b for a, b in zip(times[_BASELINE], own, strict=True)]),
        }
        for name, own in times.items()
    ]


def _spread(name: str, values: Sequence[float]) -> dict[str, Any]:
    median, least, most = (round(pick(values), 1) for pick in (statistics.median, min, max))
    return {name: median, f"{name}_range": [least, most]}


def _ours(
    inspector: Inspector, recipe_of: Callable[[Path], Recipe]
) -> Callable[[Path], Inspection]:
    def run(photo: Path) -> Inspection:
        result = inspector.inspect_file(photo, recipe_of(photo))
        if result.reason:
            raise SystemExit(f"{photo}: {result.reason}")
        return result

    return run


def _others(folder: ModelFolder, scratch: Path) -> dict[str, Run]:
    inspectors = {"onnxruntime, float": Inspector(folder, int8=False)}
    stock = {
        "ultralytics YOLOv8n, PyTorch": _stock(scratch, "yolov8n", None),
        "ultralytics YOLOv8s at 640, ONNX": _stock(scratch, "yolov8s", "onnx", 640),
    }
    if find_spec("openvino") and import_openvino():
        inspectors["OpenVINO, INT8"] = Inspector(folder, runtime="openvino")
        stock["ultralytics YOLOv8n, OpenVINO"] = _stock(scratch, "yolov8n", "openvino")
    ours: dict[str, Run] = {
        f"fedaoi, with no reference, {name}": _ours(inspector, lambda _: Recipe(_SCALE))
        for name, inspector in inspectors.items()
    }
    return ours | stock


def _stock(scratch: Path, name: str, kind: str | None, side: int | None = None) -> Run:
    YOLO(f"{name}.yaml").save(file := scratch / f"{name}.pt")
    if kind:
        # Simplifying needs onnxslim, and onnxruntime folds the same constants on loading.
        options = {"simplify": False} if kind == "onnx" else {}
        file = YOLO(file).export(format=kind, dynamic=True, **options)
    model = YOLO(file, task="detect")

    def run(photo: Path) -> object:
        torch.set_num_threads(usable_cores())
        size = side or [math.ceil(n * _SCALE / 32) * 32 for n in image_size(photo)[::-1]]
        return model.predict(photo, imgsz=size, device="cpu", verbose=False)

    return run


if __name__ == "__main__":
    typer.run(main)
