"""File to verdict on full-size photos, against ultralytics' stock models in the same run.

python -m benchmarks.speed --model runs/random

The stock models have random weights. They find nothing, which spares them any work on boxes.
"""

import json
import math
import statistics
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import typer

import models.networks.offline  # noqa: F401

# isort: split
from ultralytics import YOLO

from benchmarks.rig.commands import public_data
from boards.images import image_size
from models.folder import PLAIN_ONNX, STARTER, ModelFolder, int8_name
from models.inference.runtimes import import_onnxruntime, import_openvino, usable_cores
from models.inspector import Inspector, Recipe

_SCALE = 0.5
_BASELINE = "ultralytics YOLOv8n, ONNX"
Run = Callable[[Path], object]


def main(model: Path = STARTER, repeats: int = 3) -> None:
    photos = sorted((public_data() / "full-size").glob("*.jpg"))
    import_onnxruntime()
    openvino = find_spec("openvino") is not None and bool(import_openvino())
    with tempfile.TemporaryDirectory() as scratch:
        contenders = _ours(ModelFolder.open(model), openvino) | _stock(Path(scratch), openvino)
        times: dict[str, list[float]] = {name: [] for name in contenders}
        # Taking turns spreads any drift of the machine over all; the first turn warms up.
        for turn in range(repeats + 1):
            for name, run in contenders.items():
                time.sleep(0.3)
                measured = [_milliseconds(run, photo) for photo in photos]
                times[name] += measured if turn else []
    means = {name: statistics.mean(values) for name, values in times.items()}
    for name, mean in means.items():
        row = {"name": name, "ms": round(mean, 1), "speed": round(means[_BASELINE] / mean, 2)}
        print(json.dumps(row))


def _milliseconds(run: Run, photo: Path) -> float:
    began = time.perf_counter()
    run(photo)
    return 1000 * (time.perf_counter() - began)


def _ours(folder: ModelFolder, openvino: bool) -> dict[str, Run]:
    def contender(inspector: Inspector) -> Run:
        def run(photo: Path) -> None:
            if reason := inspector.inspect_file(photo, Recipe(_SCALE)).reason:
                raise SystemExit(reason)

        return run

    has_int8 = int8_name(PLAIN_ONNX) in folder.manifest.hashes
    return {
        f"fedaoi, {runtime}, {'INT8' if int8 else 'float'}": contender(
            Inspector(folder, runtime=runtime, int8=int8)
        )
        for runtime in ["onnxruntime", *["openvino"] * openvino]
        for int8 in [*[True] * has_int8, False]
    }


def _stock(scratch: Path, openvino: bool) -> dict[str, Run]:
    def contender(model: Any, side: int | None = None) -> Run:
        def run(photo: Path) -> object:
            torch.set_num_threads(usable_cores())
            return model.predict(photo, imgsz=side or sizes[photo], device="cpu", verbose=False)

        return run

    sizes = {
        photo: [math.ceil(side * _SCALE / 32) * 32 for side in image_size(photo)[::-1]]
        for photo in (public_data() / "full-size").glob("*.jpg")
    }
    contenders = {}
    for name, side in (("yolov8n", None), ("yolov8s", 640)):
        YOLO(f"{name}.yaml").save(weights := scratch / f"{name}.pt")
        files = {"PyTorch": weights}
        for kind, label in [("onnx", "ONNX"), *[("openvino", "OpenVINO")] * openvino]:
            # Simplifying needs onnxslim, and onnxruntime folds the same constants on loading.
            options = {"simplify": False} if kind == "onnx" else {}
            files[label] = YOLO(weights).export(format=kind, dynamic=True, **options)
        title = f"ultralytics YOLO{name[4:]}" + (f" at {side}" if side else "")
        for label, file in files.items():
            contenders[f"{title}, {label}"] = contender(YOLO(file, task="detect"), side)
    return contenders


if __name__ == "__main__":
    typer.run(main)
