"""Further classes for a model, which goes on detecting exactly what it did. It needs no PyTorch."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from export.target import drafted
from fileio.hashing import file_hash
from models.errors import ModelError
from models.folder import CLASSIFIER_FILES, DEFAULT_THRESHOLD, WEIGHTS, ModelFolder
from models.networks.architectures import architecture_named
from models.networks.classes import remap_classes


def with_classes(
    model: ModelFolder, classes: Sequence[str], out: Path, weights: Path | None = None
) -> ModelFolder:
    """Write `model` to `out` with these classes, which must begin with its own.

    Its graphs, INT8 included, and its thresholds stay. A new class scores 0 until it is trained.
    `weights` is the file that another machine made for these classes, so that both get one id.
    """
    manifest = model.manifest
    if not manifest.is_extended_by(classes):
        raise ModelError(f"{model.path}: its classes can be added to, but not changed")
    architecture = architecture_named(manifest.architecture)
    rows = architecture.head_classes(classes)
    added = len(rows) - len(architecture.head_classes(manifest.classes))
    # A class-agnostic head uses the lowest threshold of any class, so a new class must not bring a
    # lower one.
    lowest = min(manifest.thresholds.values())
    threshold = lowest if architecture.class_agnostic else DEFAULT_THRESHOLD
    with drafted(out) as draft:
        for name in manifest.hashes:
            shutil.copyfile(model.path / name, draft / name)
        if weights:
            shutil.copyfile(weights, draft / WEIGHTS)
        elif added:
            remapped = remap_classes(model.load_weights(), manifest.classes, classes)
            (draft / WEIGHTS).write_bytes(save(remapped))
        if added:
            for name in manifest.hashes.keys() - {WEIGHTS, *CLASSIFIER_FILES}:
                _pad_scores(draft / name, rows, added)
        changed = ModelFolder(draft, manifest).updated(
            classes=tuple(classes),
            thresholds={name: manifest.thresholds.get(name, threshold) for name in classes},
            hashes={name: file_hash(draft / name) for name in manifest.hashes},
            extends=manifest.detector_id if added else manifest.extends,
        )
    return ModelFolder(out, changed.manifest)


def _pad_scores(path: Path, rows: Sequence[str], added: int) -> None:
    """Give a graph's `scores` further columns of zeros, so that it has one for each of `rows`."""
    import onnx  # it would cost every station 15 MB, and few ever get a class this way

    model = onnx.load(path)
    graph, before, pads = model.graph, f"scores_before_{len(rows)}", f"pads_to_{len(rows)}"
    for node in graph.node:
        node.output[:] = [before if name == "scores" else name for name in node.output]
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([0, 0, 0, added]), pads))
    graph.node.append(onnx.helper.make_node("Pad", [before, pads], ["scores"], f"/{pads}"))
    (scores,) = (output for output in graph.output if output.name == "scores")
    scores.type.tensor_type.shape.dim[1].dim_value = len(rows)
    properties = {one.key: one.value for one in model.metadata_props}
    onnx.helper.set_model_props(model, properties | {"classes": json.dumps(list(rows))})
    onnx.save(model, path)
