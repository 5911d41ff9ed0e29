"""Where an interrupted run had got to."""

import json
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from fileio.atomic import commit_file
from models.folder import Weights

_FORMAT = "1"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Weights, optimiser state and progress, kept as one safetensors file."""

    weights: Weights
    optimizer_state: Weights
    step: int = 0
    seconds: float = 0.0
    curve: tuple[dict[str, float], ...] = ()

    def save(self, path: Path, run_id: str) -> None:
        """Replace the file in one step. `run_id` stands for the data and the settings."""
        tensors = {f"weights:{name}": value for name, value in self.weights.items()}
        tensors |= {f"optimizer:{name}": value for name, value in self.optimizer_state.items()}
        progress = json.dumps([self.step, self.seconds, self.curve])
        draft = path.with_name(f"{path.name}.part")
        save_file(tensors, draft, {"format": _FORMAT, "run": run_id, "progress": progress})
        commit_file(draft, path)

    @classmethod
    def load(cls, path: Path, run_id: str) -> "Checkpoint | None":
        """Read a checkpoint, if it is whole and from a run with the same data and settings."""
        parts: dict[str, Weights] = {"weights": {}, "optimizer": {}}
        try:
            with safe_open(path, "numpy") as file:
                notes = file.metadata() or {}
                if (notes.get("format"), notes.get("run")) != (_FORMAT, run_id):
                    return None
                for key in list(file.keys()):
                    part, _, name = key.partition(":")
                    parts[part][name] = file.get_tensor(key)
        except (OSError, SafetensorError):
            return None
        step, seconds, curve = json.loads(notes["progress"])
        return cls(parts["weights"], parts["optimizer"], step, seconds, tuple(curve))
