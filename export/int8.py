"""INT8 files for a model folder, kept only where they are faster and as good."""

import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import onnx

from boards.errors import DataError
from boards.images import Image, size_of
from boards.samples import Sample
from export.packed_stem import STEM, pack_stem
from fileio.hashing import file_hash
from models.detector.detector import padded
from models.evaluation.metrics import summarise
from models.evaluation.samples import inspect_samples, outcome_of
from models.folder import GOLDEN_ONNX, PLAIN_ONNX, ModelFolder, int8_name
from models.frame import Frame
from models.inspector import Inspector
from models.recipe import recipes_for_samples
from models.runtimes import graph_inputs, open_runtime, quantise

MAX_LOSS = 0.01
_MIN_SPEED_UP = 1.05
_CALIBRATION_BOARDS, _CHECK_BOARDS = 32, 120
_MIN_DEFECTS = 10
_SIDE = 384

Pair = tuple[Image, Image | None]


@dataclass(frozen=True)
class Int8Report:
    """Whether INT8 files were kept, and the figures behind that."""

    used: bool
    reason: str


def add_int8(folder: ModelFolder, samples: Sequence[Sample]) -> Int8Report:
    """Quantise on `samples` and check against float on them. Changes the folder in place.

    The golden graph is quantised only on samples that have a golden board.
    """
    samples = folder.manifest.framing.with_scales(samples)
    paired = [sample for sample in samples if sample.golden]
    jobs = {PLAIN_ONNX: [replace(sample, golden=None) for sample in samples]}
    if paired and GOLDEN_ONNX in folder.manifest.hashes:
        jobs[GOLDEN_ONNX] = paired
    reports = {}
    for name, boards in jobs.items():
        reports[name] = _add_one(
            ModelFolder.open(folder.path), name, _spread(boards, _CHECK_BOARDS)
        )
    ModelFolder.open(folder.path).with_thresholds(
        {}, {"int8": {name: asdict(report) for name, report in reports.items()}}
    )
    reason = "; ".join(f"{name}: {report.reason}" for name, report in reports.items())
    return Int8Report(any(report.used for report in reports.values()), reason)


def _add_one(folder: ModelFolder, name: str, samples: Sequence[Sample]) -> Int8Report:
    hashes = {file: h for file, h in folder.manifest.hashes.items() if file != int8_name(name)}
    folder = folder.updated(hashes=hashes)
    pairs = list(_calibration_pairs(_spread(samples, _CALIBRATION_BOARDS), folder.manifest.scale))
    if not pairs or sum(len(sample.boxes) for sample in samples) < _MIN_DEFECTS:
        return Int8Report(False, f"checking INT8 takes at least {_MIN_DEFECTS} labelled defects")
    with tempfile.TemporaryDirectory(prefix="fedaoi-int8-") as scratch:
        trial = Path(shutil.copytree(folder.path, Path(scratch) / "model"))
        quantised = trial / int8_name(name)
        _quantise(trial / name, quantised, pairs)
        hashes = {**hashes, quantised.name: file_hash(quantised)}
        with_int8 = ModelFolder(trial, folder.manifest).updated(hashes=hashes)
        speed_up = _seconds(trial / name, pairs[0]) / _seconds(quantised, pairs[0])
        report = judge(speed_up, _map50(folder, samples), _map50(with_int8, samples))
        if report.used:
            shutil.copyfile(quantised, folder.path / quantised.name)
            folder.updated(hashes=hashes)
        else:
            (folder.path / quantised.name).unlink(missing_ok=True)
    return report


def judge(speed_up: float, float_map50: float, int8_map50: float) -> Int8Report:
    """Decide whether to keep INT8: it must be faster, and lose at most `MAX_LOSS` of mAP50."""
    used = speed_up >= _MIN_SPEED_UP and int8_map50 >= float_map50 - MAX_LOSS and int8_map50 > 0
    return Int8Report(
        used,
        f"INT8 {'kept' if used else 'not kept'}, {speed_up:.1f} times float's speed, "
        f"mAP50 {int8_map50:.3f} against {float_map50:.3f}",
    )


def _quantise(source: Path, target: Path, pairs: Sequence[Pair]) -> None:
    # The last convolution of each branch and the decoding stay float: 256 levels are too few
    # for scores.
    model = onnx.load(source)
    packed = pack_stem(model)
    nodes = model.graph.node
    body = [n.name for n in nodes if n.name.startswith(("/layers.", "/cv")) and not _is_last(n)]
    if not packed:
        # Such a stem stays float too: INT8 is slow on three colours, and 256 levels are too few
        # for a difference from the golden board.
        body = [name for name in body if not name.startswith(STEM)]
    # Pixels keep their own 256 levels, however dark the boards at hand are.
    pixels = next(node for node in nodes if node.op_type == "Conv").input[0]
    whole_range = {"rmin": np.float32(0), "rmax": np.float32(255)}
    quantise(
        model,
        target,
        (graph_inputs(image, golden, 0.5) for image, golden in pairs),
        nodes_to_quantize=body,
        extra_options={"TensorQuantOverrides": {pixels: [whole_range]} if packed else {}},
    )


def _is_last(node: onnx.NodeProto) -> bool:
    return node.name.startswith("/cv") and node.name.endswith((".2/Conv", "/defect/Conv"))


def _calibration_pairs(samples: Sequence[Sample], model_scale: float) -> Iterator[Pair]:
    """A patch of each board, around a defect where it has one, as those set the ranges."""
    recipe_for = recipes_for_samples()
    for index, sample in enumerate(samples):
        scale = sample.scale or model_scale
        try:
            frame = Frame.of_file(sample.image)
            board = recipe_for(sample).locate(frame, scale)
            image, golden = frame.at(scale), board.golden_at(scale) if board else None
        except DataError:
            continue
        size = np.array(size_of(image))
        centres = sample.boxes.centres_xy * scale if sample.boxes else size[None] / 2
        corner = np.minimum(centres[index % len(centres)] - _SIDE / 2, size - _SIDE)
        left, top = np.maximum(corner, 0).astype(int)
        patch = np.s_[top : top + _SIDE, left : left + _SIDE]
        yield padded(image[patch], _SIDE), None if golden is None else padded(golden[patch], _SIDE)


def _seconds(path: Path, pair: Pair) -> float:
    """This thread's processor time, which a busy neighbour does not inflate."""
    runtime, times = open_runtime(path, threads=1), []
    for _ in range(6):
        start = time.thread_time()
        runtime.run(*pair, 0.5)
        times.append(time.thread_time() - start)
    return max(min(times), 1e-9)


def _map50(folder: ModelFolder, samples: Sequence[Sample]) -> float:
    pairs = inspect_samples(Inspector(folder, threads=1), samples)
    return float(summarise([outcome_of(*pair) for pair in pairs], {})["map50"])


def _spread(samples: Sequence[Sample], most: int) -> list[Sample]:
    picks = np.linspace(0, len(samples), min(most, len(samples)), endpoint=False)
    return [samples[int(index)] for index in picks]
