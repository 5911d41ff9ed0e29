"""What a run keeps in its folder: how far it is, a checkpoint, and at last its result."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from federation.tensors import Tensors
from fileio.atomic import write_atomically
from service.errors import ServiceError

FORMAT = 1
CHECKPOINT = "checkpoint.safetensors"
BEFORE_ARRIVAL = "before-arrival.safetensors"
_PARTS = ("earlier", "newcomer")
_RESULT, _PROGRESS = "result.json", "progress.json"


@dataclass
class RunRecord:
    """What a run has done so far."""

    steps: int = 0
    rounds: int = 0
    seconds: float = 0.0
    bytes_up: int = 0
    bytes_down: int = 0
    curve: list[dict[str, Any]] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    scores: dict[str, Any] = field(default_factory=dict)
    """The latest."""
    before_arrival: dict[str, Any] | None = None

    def record_scores(self, scores: dict[str, Any]) -> None:
        self.scores = scores
        parts = {key: part["map50"] for key, part in scores.items() if key in _PARTS}
        self.curve.append({"step": self.steps, "map50": scores["map50"], **parts})


def save_checkpoint(path: Path, record: RunRecord, tensors: Tensors) -> None:
    notes = {"format": str(FORMAT), "record": json.dumps(asdict(record))}
    write_atomically(path, save(tensors, notes))


def load_checkpoint(path: Path) -> tuple[RunRecord, Tensors] | None:
    """Read a checkpoint. It is None if missing or damaged, and the run then starts again."""
    try:
        with safe_open(path, "numpy") as file:
            notes = file.metadata() or {}
            if not _is_current(path, int(notes.get("format", 0))):
                return None
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
        return RunRecord(**json.loads(notes["record"])), tensors
    except (OSError, SafetensorError, ValueError, TypeError):
        return None


def save_result(folder: Path, record: RunRecord) -> None:
    write_atomically(folder / _RESULT, json.dumps({"format": FORMAT, **asdict(record)}).encode())
    (folder / CHECKPOINT).unlink(missing_ok=True)


def load_result(folder: Path) -> RunRecord | None:
    try:
        stored = json.loads((folder / _RESULT).read_bytes())
        return RunRecord(**stored) if _is_current(folder / _RESULT, stored.pop("format")) else None
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None


def _is_current(path: Path, version: int) -> bool:
    """A newer file is refused, since the run would otherwise start again and overwrite it."""
    if version > FORMAT:
        raise ServiceError(f"{path}: a newer fedaoi wrote this. Upgrade fedaoi")
    return version == FORMAT


def save_progress(folder: Path, steps: int, seconds: float) -> None:
    write_atomically(folder / _PROGRESS, json.dumps([steps, seconds]).encode())


def load_progress(folder: Path) -> tuple[int, float]:
    try:
        steps, seconds = json.loads((folder / _PROGRESS).read_bytes())
        return int(steps), float(seconds)
    except (OSError, ValueError, TypeError):
        return 0, 0.0
