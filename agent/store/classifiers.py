"""The classifiers that this station has learnt, for the line and for inspecting again."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from agent.store.examples import FOLDER
from fileio.atomic import write_atomically
from models.classifier import Classifier, FeatureExtractor, Sums, discriminant
from models.classifier.classifier import Head
from models.errors import ModelError
from models.folder import BACKBONE_ONNX

KEPT = 200
"""Each takes about a megabyte."""


@dataclass(frozen=True)
class StoredClassifier:
    """A classifier as data, in which form it can go to a child process."""

    id: str
    sums: bytes
    graph: bytes
    in_use: tuple[str, ...]
    """The names that a call may get."""
    backbone: Path

    def open(self, threads: int | None = None, every_name: bool = False) -> "OwnClassifier":
        """Load it with the names in use, or `every_name` for suggestions. Raises `ModelError`."""
        try:
            extractor = FeatureExtractor(self.backbone.read_bytes(), threads)
            sums = Sums.from_bytes(self.sums)
            head = Head(self.graph, sums, None if every_name else self.in_use)
            return OwnClassifier(extractor, head, sums, self)
        except Exception as error:  # onnxruntime has no common base for its errors
            raise ModelError(f"classifier {self.id} cannot be loaded: {error}") from error


@dataclass(frozen=True, eq=False)
class OwnClassifier(Classifier):
    """A station's classifier, ready to name calls."""

    stored: StoredClassifier


class ClassifierArchive:
    """The folder of classifiers, and the one backbone that they share."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / FOLDER / "classifiers"
        self._backbone = state_dir / FOLDER / BACKBONE_ONNX

    def add(self, sums: Sums, used: Collection[str], backbone: bytes) -> str:
        """Keep the classifier of some sums that gives the `used` names, and return its id."""
        if not (self._backbone.exists() and self._backbone.read_bytes() == backbone):
            write_atomically(self._backbone, backbone)
        in_use = json.dumps(sorted(used)).encode()
        parts = {"sums": sums.to_bytes(), "graph": discriminant.to_onnx(sums), "in_use": in_use}
        classifier_id = hashlib.sha256(parts["sums"] + in_use).hexdigest()[:12]
        content = save({name: np.frombuffer(data, np.uint8) for name, data in parts.items()})
        write_atomically(self._path(classifier_id), content, 0o640)
        return classifier_id

    def get(self, classifier_id: str) -> StoredClassifier:
        """Read a classifier. Raises `ModelError` for one that is damaged or no longer kept."""
        try:
            parts = load(self._path(classifier_id).read_bytes())
            sums, graph, in_use = (parts[name].tobytes() for name in ("sums", "graph", "in_use"))
            names = tuple(json.loads(in_use))
            return StoredClassifier(classifier_id, sums, graph, names, self._backbone)
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise ModelError(f"classifier {classifier_id} is damaged or no longer kept") from error

    def keep_newest(self, and_these: Collection[str]) -> None:
        """Delete all but the newest `KEPT`, and those with the given ids."""
        paths = sorted(self._folder.glob("*.safetensors"), key=lambda path: -path.stat().st_mtime)
        for path in paths[KEPT:]:
            if path.stem not in and_these:
                path.unlink()

    def _path(self, classifier_id: str) -> Path:
        return self._folder / f"{classifier_id}.safetensors"
