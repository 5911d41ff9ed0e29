"""The aggregator's work on models' files. Each function runs in a child process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.numpy

from export.classes import with_classes
from models.folder import Manifest, ModelFolder


def export(like: Manifest, weights: bytes, out: Path, **changes: Any) -> Path:
    """Write a model folder of these weights."""
    from export.folder import export_like

    return export_like(like, safetensors.numpy.load(weights), out, **changes).path


def export_with_classes(models: Sequence[ModelFolder], classes: Sequence[str]) -> list[Path]:
    """Write a copy of each model, with these classes, beside it."""
    return [with_classes(one, classes, one.path.with_suffix(".out")).path for one in models]


def untrained_weights(architecture: str, classes: Sequence[str]) -> bytes:
    """Random weights for a new network, as safetensors."""
    from models.networks.building import initial_weights

    return safetensors.numpy.save(initial_weights(architecture, classes))
