"""A model folder with another classifier and the same detector. It needs no PyTorch."""

import shutil
from pathlib import Path

from export.target import drafted
from models.backbone.graph import build_graph
from models.backbone.weights import find_backbone
from models.classifier import Sums
from models.classifier.storage import write_classifier
from models.folder import BACKBONE_ONNX, CLASSIFIER_FILES, ModelFolder


def backbone_graph(model: ModelFolder | None = None, weights: Path | None = None) -> bytes:
    """The backbone of a model's classifier, or else one from `weights` or this machine's."""
    if model and model.manifest.examples:
        return (model.path / BACKBONE_ONNX).read_bytes()
    return build_graph(weights or find_backbone(needed_by="a classifier"))


def with_classifier(
    model: ModelFolder, sums: Sums, out: Path, backbone: bytes | None = None
) -> ModelFolder:
    """Write `model` to `out`, which may be its own folder, with the classifier of `sums`."""
    graph = (backbone or backbone_graph(model)) if sums.names else b""
    with drafted(out) as draft:
        for name in model.manifest.hashes.keys() - CLASSIFIER_FILES:
            shutil.copyfile(model.path / name, draft / name)
        manifest = write_classifier(draft, model.manifest, sums, graph)
        manifest = ModelFolder.write(draft, manifest).manifest
    return ModelFolder(out, manifest)
