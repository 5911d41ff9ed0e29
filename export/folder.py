"""Weights to a verified model folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from export.classifier import backbone_graph
from export.graph import to_onnx
from export.parity import check_parity
from export.target import check_target, drafted
from fileio.hashing import file_hash
from models.classifier import Sums
from models.classifier.storage import write_classifier
from models.errors import ModelError
from models.folder import (
    DEFAULT_THRESHOLD,
    GOLDEN_ONNX,
    PLAIN_ONNX,
    WEIGHTS,
    Manifest,
    ModelFolder,
    Weights,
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
    sums: Sums | None = None,
) -> ModelFolder:
    """Write the folder beside `out` and move it there once verified, replacing an older model.

    With `sums` it gets their classifier.
    """
    check_target(out)
    for name, tensor in weights.items():
        if not np.isfinite(tensor).all():
            raise ModelError(f"tensor {name} holds values that are not finite")
    network = build_network(architecture, len(classes), weights)
    rows = architecture_named(architecture).head_classes(classes)
    graphs = {PLAIN_ONNX: False}
    if golden_graph and architecture_named(architecture).takes_golden:
        graphs[GOLDEN_ONNX] = True
    with drafted(out) as draft:
        (draft / WEIGHTS).write_bytes(save(weights_of(network)))
        for name, with_golden in graphs.items():
            (draft / name).write_bytes(to_onnx(network, rows, with_golden))
            check_parity(network, draft / name, with_golden)
        manifest = Manifest(
            architecture=architecture,
            classes=tuple(classes),
            scale=scale,
            framing=framing,
            thresholds={name: thresholds.get(name, DEFAULT_THRESHOLD) for name in classes},
            parent=parent,
            hashes={name: file_hash(draft / name) for name in (WEIGHTS, *graphs)},
            metrics=dict(metrics or {}),
        )
        if sums and sums.names:
            manifest = write_classifier(draft, manifest, sums, backbone_graph())
        ModelFolder.write(draft, manifest)
    return ModelFolder(out, manifest)


def export_like(model: Manifest, weights: Weights, out: Path, **changes: Any) -> ModelFolder:
    """Export `weights` as a model like this one, with `changes` to `export_folder`'s settings."""
    kept = "architecture", "classes", "scale", "framing", "thresholds", "parent"
    settings = {name: getattr(model, name) for name in kept}
    settings["golden_graph"] = GOLDEN_ONNX in model.hashes
    return export_folder(weights, out, **settings | changes)
