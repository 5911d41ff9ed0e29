"""The classifier's files in a model folder."""

import hashlib
from pathlib import Path

from models.classifier import discriminant
from models.classifier.sums import Sums
from models.errors import ModelError
from models.folder import (
    BACKBONE_ONNX,
    CLASSIFIER_FILES,
    CLASSIFIER_ONNX,
    SUMS,
    Manifest,
    ModelFolder,
)


def read_sums(folder: ModelFolder) -> Sums:
    """A model's sums, which are empty if it has no classifier. Raises `ModelError`."""
    if not folder.manifest.examples:
        return Sums.of()
    try:
        return Sums.from_bytes((folder.path / SUMS).read_bytes())
    except ModelError as error:
        raise ModelError(f"{folder.path / SUMS}: {error}") from error


def write_classifier(draft: Path, manifest: Manifest, sums: Sums, backbone: bytes) -> Manifest:
    """Put the classifier of `sums` into a folder that is not yet in use, and list it.

    Empty sums give a model with no classifier. The caller writes the manifest.
    """
    hashes = {name: one for name, one in manifest.hashes.items() if name not in CLASSIFIER_FILES}
    changes: dict[str, object] = {"hashes": hashes, "examples": sums.count_by_name}
    if sums.names:
        head = discriminant.to_onnx(sums)
        files = {SUMS: sums.to_bytes(), CLASSIFIER_ONNX: head, BACKBONE_ONNX: backbone}
        for name, data in files.items():
            (draft / name).write_bytes(data)
            hashes[name] = hashlib.sha256(data).hexdigest()
    return Manifest.model_validate(manifest.model_dump() | changes)
