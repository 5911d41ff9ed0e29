"""The two steps whose cost is measured. Each runs in a process of its own."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from models.folder import STARTER, ModelFolder
from models.inspector import Inspector, Recipe
from models.reference import Reference, fetch_backbone, teach


def teaching(pictures: Sequence[Path], file: Path) -> dict[str, Any]:
    backbone, began = fetch_backbone(), time.perf_counter()
    size = file.write_bytes(teach(pictures, backbone, ModelFolder.open(STARTER)).to_bytes())
    seconds = round(time.perf_counter() - began, 1)
    return {"teaching_seconds": seconds, "teaching_mb": _peak_mb(), "file_mb": round(size / 1e6)}


def verdicts(pictures: Sequence[Path], file: Path) -> dict[str, Any]:
    inspector, recipe = Inspector(ModelFolder.open(STARTER)), Recipe(reference=Reference.open(file))
    seconds, passed = [], 0
    for picture in pictures:
        began = time.perf_counter()
        passed += inspector.inspect_file(picture, recipe).verdict == "pass"
        seconds.append(time.perf_counter() - began)
    milliseconds = round(1000 * statistics.median(seconds))
    return {
        "verdict_ms": milliseconds,
        "verdict_mb": _peak_mb(),
        "passed": f"{passed}/{len(pictures)}",
    }


def _peak_mb() -> int:
    """From /proc, since getrusage carries the parent's peak over into a child."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return round(int(status["VmHWM"].split()[0]) * 1024 / 1e6)
