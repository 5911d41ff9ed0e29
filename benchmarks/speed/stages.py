"""Where a verdict's milliseconds go, by timing the functions that make up its stages."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

_STAGES = {
    "models.frame.decode_image": "decoding",
    "models.inspector.check_alone": "picture checks",
    "models.golden.frame_check.FrameCheck.admit": "picture checks",
    "models.golden.frame_check.FrameCheck.locate": "finding it",
    "models.reference.reference.Reference.compare": "pixel measures",
    "models.golden.template.Template.aligned": "aligning",
    "models.backbone.graph.Backbone.__call__": "backbone",
    "models.reference.memory_bank.MemoryBank.distances": "neighbour search",
    "models.golden.template.Template.laid_over": "laying the golden board",
    "models.detector.detection.Detection.alone": "detector",
    "models.detector.detection.Detection.on_board": "detector",
}


def stage_times(run: Callable[[Path], object], photos: Sequence[Path]) -> dict[str, float]:
    """Mean milliseconds. A stage's time leaves out that of the stages that it calls.

    Only this thread is timed, so work on another core shows only where it is waited for.
    """
    spent: Counter[str] = Counter()
    running, own_thread = ["the rest"], threading.get_ident()

    def timed(function: Callable[..., Any], stage: str) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            if threading.get_ident() != own_thread:
                return function(*arguments, **keywords)
            running.append(stage)
            began = time.perf_counter_ns()
            try:
                return function(*arguments, **keywords)
            finally:
                taken = time.perf_counter_ns() - began
                spent[running.pop()] += taken
                spent[running[-1]] -= taken

        return call

    with ExitStack() as stack:
        for name, stage in _STAGES.items():
            stack.enter_context(patch(name, timed(resolve_name(name), stage)))
        began = time.perf_counter_ns()
        for photo in photos:
            run(photo)
        spent["the rest"] += time.perf_counter_ns() - began
    return {stage: round(total / 1e6 / len(photos), 1) for stage, total in spent.items()}
