"""Model folders as blobs, and changed copies of them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from export.fleet_classifier import is_same_classifier, with_classifier_of, with_pooled_sums
from federation.tensors import fingerprint
from federation.wire.blobs import BlobStore
from federation.wire.fields import Blob
from federation.wire.messages import ModelFiles
from models.classifier import Sums
from models.folder import MANIFEST, Manifest, ModelFolder


class ModelStore:
    """Keeps model folders in a blob store, and makes changed copies of them in `scratch`."""

    def __init__(self, store: BlobStore, scratch: Path) -> None:
        self._store, self._scratch = store, scratch

    def put(self, folder: ModelFolder) -> ModelFiles:
        manifest = folder.manifest
        return ModelFiles(
            id=manifest.id,
            fingerprint=fingerprint(manifest.architecture, manifest.classes),
            files=self._store.put_files(folder.path, [MANIFEST, *manifest.hashes]),
        )

    def open(self, model: ModelFiles, name: str = "opened") -> ModelFolder:
        """A copy, which lasts until the next one of that `name`."""
        return ModelFolder.open(self._store.copy_to(model.files, self._scratch / name))

    def manifest(self, model: ModelFiles) -> Manifest:
        return Manifest.model_validate_json(self._store.read(model.files[MANIFEST]))

    def sums(self, blob: Blob | None) -> Sums:
        """Read a file of sums. With no file, they are empty."""
        return Sums.from_bytes(self._store.read(blob)) if blob else Sums.of()

    def have_same_classifier(self, one: ModelFiles, other: ModelFiles) -> bool:
        return is_same_classifier(self.manifest(one), self.manifest(other))

    def with_thresholds(self, model: ModelFiles, thresholds: Mapping[str, float]) -> ModelFiles:
        return self.put(self.open(model).with_thresholds(thresholds))

    def with_sums(
        self, model: ModelFiles, sums: Sums, contributions: Iterable[str], backbone: bytes | None
    ) -> ModelFiles:
        folder = self.open(model)
        return self.put(with_pooled_sums(folder, sums, contributions, folder.path, backbone))

    def with_classifier_of(self, model: ModelFiles, source: ModelFiles) -> ModelFiles:
        if self.have_same_classifier(model, source):
            return model
        folder = self.open(model)
        return self.put(with_classifier_of(folder, self.open(source, "source"), folder.path))
