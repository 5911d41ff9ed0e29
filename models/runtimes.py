"""Engines that run an ONNX file on the CPU."""

import logging
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from boards.boxes import Floats
from boards.images import Image
from models.errors import ModelError

RUNTIMES = ("auto", "onnxruntime", "openvino")


class Runtime(Protocol):
    """Runs a network on uint8 BGR (H, W, 3), with sides that are multiples of its stride."""

    def run(self, image: Image, golden: Image | None, min_score: float) -> tuple[Floats, Floats]:
        """Boxes (N, 4) and class scores (N, C) of the cells whose best score passes `min_score`."""


def import_onnxruntime() -> Any:
    """The module, with its telemetry turned off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)
    return onnxruntime


def import_openvino() -> Any:
    """The module, with its telemetry turned off. Raises `ModelError` if it is not installed."""
    # Without this package, OpenVINO falls back to a stub that reports nothing.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    try:
        import openvino
    except ImportError as error:
        raise ModelError("OpenVINO is not installed: install the `openvino` extra") from error
    return openvino


def usable_cores() -> int:
    """The cores that this process may run on, which a unit file can limit."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def graph_inputs(image: Image, golden: Image | None, min_score: float) -> dict[str, Any]:
    """The ONNX files' inputs by name."""
    inputs = {"image": image[None], "floor": np.array([min_score], np.float32)}
    return inputs if golden is None else {**inputs, "golden": golden[None]}


def default_threads() -> int:
    """The threads for one inspection where none are asked for."""
    return min(usable_cores(), 8)


def open_session(graph: Path | bytes, threads: int | None = None) -> Any:
    """An onnxruntime session on the CPU, set up to share the machine."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or default_threads()
    options.log_severity_level = 3
    # Threads wait actively within a board, but sleep between boards.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A memory plan is kept for each input shape, and windows come in many shapes.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def quantise(model: Any, target: Path, inputs: Iterable[dict[str, Any]], **options: Any) -> None:
    """Write an ONNX `model` in INT8, with the ranges that these inputs need.

    `options` are those of onnxruntime's `quantize_static`.
    """
    import_onnxruntime()
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    remaining = iter(inputs)
    logging.disable(logging.WARNING)  # The quantiser advises steps that do not apply here.
    try:
        quantize_static(
            model,
            target,
            SimpleNamespace(get_next=lambda: next(remaining, None)),
            quant_format=QuantFormat.QDQ,
            per_channel=True,
            # Full-range weights overflow on processors without VNNI, and files get copied.
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            **options,
        )
    finally:
        logging.disable(logging.NOTSET)


class OnnxRuntime:
    """The default `Runtime`."""

    def __init__(self, path: Path, threads: int) -> None:
        self._session = open_session(path, threads)

    def run(self, image: Image, golden: Image | None, min_score: float) -> tuple[Floats, Floats]:
        boxes, scores = self._session.run(None, graph_inputs(image, golden, min_score))
        return boxes, scores


class OpenVino:
    """The `Runtime` of the `openvino` extra."""

    def __init__(self, path: Path, threads: int) -> None:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_CPU_PINNING": False,
        }
        compiled = import_openvino().Core().compile_model(path, "CPU", settings)
        self._request = compiled.create_infer_request()

    def run(self, image: Image, golden: Image | None, min_score: float) -> tuple[Floats, Floats]:
        outputs = self._request.infer(graph_inputs(image, golden, min_score))
        return outputs["boxes"], outputs["scores"]


def open_runtime(path: Path, name: str = "auto", threads: int | None = None) -> Runtime:
    """Load an ONNX file in one of `RUNTIMES`. Raises `ModelError`."""
    if name not in RUNTIMES:
        raise ModelError(f"unknown runtime {name!r}; choose from {', '.join(RUNTIMES)}")
    engine = OpenVino if name == "openvino" else OnnxRuntime
    try:
        return engine(path, threads or default_threads())
    except ModelError:
        raise
    except Exception as error:  # Neither engine has a common base for its errors.
        raise ModelError(f"{path}: cannot be loaded: {error}") from error
