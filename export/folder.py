"""Weights to a verified model folder."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from export.graph import to_onnx
from export.parity import check_parity
from export.target import check_target
from models.errors import ModelError
from models.folder import (
    DEFAULT_THRESHOLD,
    FORMAT_VERSION,
    GOLDEN_ONNX,
    MANIFEST,
    PLAIN_ONNX,
    WEIGHTS,
    Manifest,
    ModelFolder,
    Weights,
    file_hash,
    int8_name,
)
from models.framing import TWO_PASS, Framing
from models.networks.architectures import architecture_named
from models.networks.building import build_network, weights_of


def export_folder(
    weights: Weights,
    out: Path,
    *,
    architecture: str,
    classes: Sequence[str],
    scale: float,
    thresholds: Mapping[str, float],
    parent: str | None = None,
    metrics: Mapping[str, Any] | None = None,
    golden_graph: bool = True,
    framing: Framing = TWO_PASS,
) -> ModelFolder:
    """Write the folder beside `out` and move it there once verified, replacing an older model."""
    check_target(out)
    for name, tensor in weights.items():
        if not np.isfinite(tensor).all():
            raise ModelError(f"tensor {name} holds values that are not finite")
    network = build_network(architecture, len(classes), weights)
    graphs = {PLAIN_ONNX: False}
    if golden_graph and architecture_named(architecture).takes_golden:
        graphs[GOLDEN_ONNX] = True
    target = out.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        draft = Path(scratch) / "model"
        draft.mkdir()
        (draft / WEIGHTS).write_bytes(save(weights_of(network)))
        for name, with_golden in graphs.items():
            (draft / name).write_bytes(to_onnx(network, classes, with_golden))
            check_parity(network, draft / name, with_golden)
        manifest = Manifest(
            format_version=1 if framing == TWO_PASS else FORMAT_VERSION,
            architecture=architecture,
            classes=tuple(classes),
            scale=scale,
            framing=framing,
            thresholds={name: thresholds.get(name, DEFAULT_THRESHOLD) for name in classes},
            parent=parent,
            hashes={name: file_hash(draft / name) for name in (WEIGHTS, *graphs)},
            metrics=dict(metrics or {}),
        )
        ModelFolder.write(draft, manifest)
        _flush(draft)
        _swap_in(draft, target)
    return ModelFolder(out, manifest)


def _swap_in(draft: Path, target: Path) -> None:
    """An earlier model is replaced file by file, so that whatever lies beside it stays."""
    if not target.exists():
        draft.rename(target)
        return
    written = sorted((path.name for path in draft.iterdir()), key=MANIFEST.__eq__)
    for name in written:
        shutil.move(draft / name, target / name)
    for name in {GOLDEN_ONNX, int8_name(GOLDEN_ONNX), int8_name(PLAIN_ONNX)} - set(written):
        (target / name).unlink(missing_ok=True)


def _flush(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
