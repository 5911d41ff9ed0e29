"""The global model and the releases. Changes here are kept once the caller saves the state."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.numpy

from aggregator.records import GlobalModelFiles, Offer, Records, ReleaseRecord, State
from aggregator.releases.withdrawal import withdrawn_models
from federation import lifecycle
from federation.compression import size_limit, unpack
from federation.engine import GlobalModel
from federation.errors import FederationError
from federation.gate import Approval, Finding, RefusalStreak, Shortfall
from federation.tensors import Layout, Tensors, fingerprint
from federation.update import Update
from federation.wire.blobs import BlobStore
from federation.wire.messages import Blob, ModelFiles, Outcome, Release, Reply
from models.errors import ModelError
from models.folder import GOLDEN_ONNX, MANIFEST, WEIGHTS, Manifest, ModelFolder
from models.networks.classes import remap_classes
from service.job import Job

log = logging.getLogger(__name__)

_KEPT_BY_EXPORT = ("architecture", "scale", "framing", "thresholds")


class Registry:
    def __init__(self, state_dir: Path, records: Records, store: BlobStore, first: Path) -> None:
        self._records = records
        self._scratch = state_dir / "scratch"
        self.store = store
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir()
        if state := records.state():
            self.state = state
            self.release = records.releases(1)[0]
            earlier = (record.message for record in reversed(records.releases()))
            self.withdrawn = withdrawn_models(earlier, state.lost_withdrawn)
            self.repair()
        else:
            self._begin(ModelFolder.open(first))

    def _begin(self, folder: ModelFolder) -> None:
        """Only float ONNX is released: each station quantises on its own boards."""
        manifest, copy = folder.manifest, self._open(self.store_model(folder))
        floats = {name: digest for name, digest in manifest.hashes.items() if ".int8." not in name}
        model = self.store_model(copy.updated(hashes=floats, metrics={}))
        self.state = State(
            architecture=manifest.architecture,
            classes=tuple(manifest.classes),
            scale=manifest.scale,
            framing=manifest.framing,
            global_model=GlobalModelFiles(weights=model.files[WEIGHTS]),
        )
        self.release = self._write_release(Release(sequence=1, model=model), "the first model")
        self._records.save(self.state, self.release)

    def repair(self) -> None:
        """The release is on disk twice, as a folder and in the store. Either repairs the other."""
        message = self.release.message
        folder = self._records.release_folder(message.sequence)
        try:
            self.store_model(ModelFolder.open(folder))
        except ModelError:
            self.store.copy_to(message.model.files, folder)

    def store_model(self, folder: ModelFolder) -> ModelFiles:
        manifest = folder.manifest
        return ModelFiles(
            id=manifest.id,
            fingerprint=fingerprint(manifest.architecture, manifest.classes),
            files=self.store.put_files(folder.path, [MANIFEST, *manifest.hashes]),
        )

    def _open(self, model: ModelFiles) -> ModelFolder:
        return ModelFolder.open(self.store.copy_to(model.files, self._scratch / "opened"))

    def put(self, tensors: Tensors) -> Blob:
        return self.store.put(safetensors.numpy.save(tensors))

    def _tensors(self, blob: Blob) -> Tensors:
        return safetensors.numpy.load(self.store.read(blob))

    def read_update(self, site: str, reply: Reply, limit: int) -> Update:
        assert reply.blob
        return unpack(self.store.read(reply.blob), site, reply.samples, reply.steps, limit)

    def global_model(self) -> GlobalModel:
        files = self.state.global_model
        weights = self._tensors(files.weights)
        limit = size_limit(Layout.of(weights), controls=True)
        latest = {s: partial(self.read_update, s, a, limit) for s, a in files.controls.items()}
        return GlobalModel(weights, self._tensors(files.memory) if files.memory else {}, latest)

    def save_global_model(self, model: GlobalModel, replies: Mapping[str, Reply]) -> None:
        known = self.state.global_model.controls | dict(replies)
        self.state.global_model = GlobalModelFiles(
            weights=self.put(model.weights),
            memory=self.put(model.memory) if model.memory else None,
            controls={site: known[site] for site in model.latest},
            lineage=self.state.global_model.lineage,
        )

    def restart_from(self, weights: Blob) -> None:
        """Forget all optimiser state, here and at the sites."""
        self.state.global_model = GlobalModelFiles(
            weights=weights, lineage=self.state.global_model.lineage + 1
        )
        self.state.streak = RefusalStreak()

    def return_to_release(self) -> None:
        self.repair()
        self.restart_from(self.release_weights(self.state.classes))

    def conclude(self, finding: Finding, approval: Approval) -> tuple[Outcome, str]:
        """The round's outcome and its reason. The global model may return to the release."""
        conclusion = lifecycle.conclude(finding, approval, self.state.streak)
        self.state.streak = conclusion.streak
        if not conclusion.returns_to_release:
            return conclusion.outcome, finding.reason
        self.return_to_release()
        return conclusion.outcome, f"{finding.reason}; the global model returns to the release"

    def release_weights(self, classes: Sequence[str]) -> Blob:
        weights = self.release.message.model.files[WEIGHTS]
        return self._remapped(weights, self.release.classes, classes)

    def _remapped(self, weights: Blob, old: Sequence[str], new: Sequence[str]) -> Blob:
        if tuple(old) == tuple(new):
            return weights
        return self.put(remap_classes(self._tensors(weights), old, new))

    def start_export(self, weights: Blob, classes: Sequence[str]) -> Job[Path]:
        release = self._open(self.release.message.model).manifest
        return self._export_like(release, weights, classes=tuple(classes), parent=release.id)

    def start_offer_export(self, offer: Offer) -> Job[Path]:
        """Exporting it here proves that its graphs match its weights, and that rounds can."""
        manifest = offer.manifest
        return self._export_like(
            manifest,
            offer.weights,
            classes=manifest.classes,
            parent=manifest.parent,
            golden_graph=GOLDEN_ONNX in manifest.hashes,
        )

    def _export_like(self, model: Manifest, weights: Blob, **fields: Any) -> Job[Path]:
        out = self._scratch / "exported"
        shutil.rmtree(out, ignore_errors=True)
        kept = {name: getattr(model, name) for name in _KEPT_BY_EXPORT}
        return Job(partial(_export, self.store.read(weights), out, **kept, **fields))

    def thresholds(self, model: ModelFiles) -> dict[str, float]:
        return dict(self._open(model).manifest.thresholds)

    def with_thresholds(self, model: ModelFiles, thresholds: Mapping[str, float]) -> ModelFiles:
        return self.store_model(self._open(model).with_thresholds(thresholds))

    def _write_release(self, message: Release, reason: str) -> ReleaseRecord:
        earlier = [record.message for record in reversed(self._records.releases())]
        lost = tuple(model for model in self.state.lost_withdrawn if model != message.model.id)
        self.state.lost_withdrawn = lost
        self.withdrawn = withdrawn_models([*earlier, message], lost)
        message = message.model_copy(update={"withdrawn": self.withdrawn})
        path = self.store.copy_to(
            message.model.files, self._records.release_folder(message.sequence)
        )
        classes = tuple(ModelFolder.open(path).manifest.classes)
        log.info("Release %d is model %s: %s", message.sequence, message.model.id, reason)
        return ReleaseRecord(message=message, classes=classes, reason=reason)

    @property
    def last_sequence(self) -> int:
        return max(self.release.message.sequence, self.state.lost_release)

    def renumber(self, reason: str) -> None:
        """The same release under a new number, for a site that would ignore its present one."""
        release = self.release
        message = release.message.model_copy(update={"sequence": self.last_sequence + 1})
        self.release = self._write_release(message, reason)
        self.release.previous, self.release.round = release.previous, release.round
        self.release.origin = release.origin

    def publish(
        self, model: ModelFiles, reason: str, round_number: int | None = None, offered: bool = False
    ) -> ReleaseRecord:
        """Rounds go on from an `offered` model, with its architecture and classes."""
        previous, origin = self.release.message.sequence, self.release.origin
        self.release = self._write_release(
            Release(sequence=self.last_sequence + 1, model=model), reason
        )
        self.release.previous, self.release.round = previous, round_number
        self.release.origin = self.release.message.sequence if offered else origin
        self.state.waiting, self.state.streak = None, RefusalStreak()
        if offered:
            self._adopt_release()
        return self.release

    def _adopt_release(self) -> None:
        state, manifest = self.state, self._open(self.release.message.model).manifest
        state.architecture, state.classes = manifest.architecture, manifest.classes
        state.scale, state.framing = manifest.scale, manifest.framing
        state.classes_requested = tuple(
            n for n in state.classes_requested if n not in state.classes
        )
        self.return_to_release()

    def append_classes(self, model: ModelFiles, classes: tuple[str, ...]) -> ReleaseRecord:
        """`model` is the release with rows for the new classes, which detect nothing yet."""
        state = self.state
        added = [name for name in classes if name not in state.classes]
        self.restart_from(self._remapped(state.global_model.weights, state.classes, classes))
        state.classes = classes
        state.classes_requested = tuple(n for n in state.classes_requested if n not in classes)
        return self.publish(model, f"the last release, with the new class {', '.join(added)}")

    def rollback_target(self, sequence: int | None) -> ReleaseRecord:
        sequence = self.release.previous if sequence is None else sequence
        if sequence is None:
            raise FederationError("there is no earlier release to roll back to")
        target = next((r for r in self._records.releases() if r.message.sequence == sequence), None)
        if target is None:
            raise FederationError(f"there is no release {sequence}")
        if target.message.model == self.release.message.model:
            raise FederationError(f"the model of release {sequence} is already the fleet's")
        folder = self._records.release_folder(sequence)
        if not folder.is_dir():
            raise FederationError(f"release {sequence} is older than keep_releases, and is gone")
        ModelFolder.open(folder)
        return target

    def recall_withdrawn(self, models: Sequence[str]) -> ReleaseRecord | None:
        """Note models that a lost rollback withdrew. If the release is one, say where to go."""
        state = self.state
        state.lost_withdrawn = tuple(dict.fromkeys([*state.lost_withdrawn, *models]))
        withdrawn = {*self.withdrawn, *state.lost_withdrawn}
        if state.waiting and state.waiting.model.id in models:
            state.waiting = None
        if self.release.message.model.id in withdrawn:
            for record in self._records.releases():
                if record.message.model.id not in withdrawn:
                    with suppress(FederationError, ModelError):  # its files are gone or damaged
                        return self.rollback_target(record.message.sequence)
        return None

    def roll_back(self, target: ReleaseRecord, reason: str) -> ReleaseRecord:
        model = self.store_model(
            ModelFolder.open(self._records.release_folder(target.message.sequence))
        )
        message = Release(sequence=self.last_sequence + 1, model=model, rollback=True)
        crosses_an_offer = target.origin != self.release.origin
        self.release = self._write_release(message, reason)
        self.release.previous, self.release.origin = target.previous, target.origin
        self.state.waiting, self.state.shortfall = None, Shortfall()
        if crosses_an_offer:
            self._adopt_release()
        else:
            self.return_to_release()
        return self.release

    def tidy(self, keep_releases: int) -> None:
        """Between rounds, and only after saving: remove files that the state does not name."""
        self.store.sweep(self.state.blobs(self.release))
        # By count, because the numbers have a gap after a restore.
        oldest = self._records.releases(keep_releases)[-1].message.sequence
        for folder in self._records.release_folder(oldest).parent.glob("[0-9]*"):
            if folder.name.isdigit() and int(folder.name) < oldest:
                shutil.rmtree(folder, ignore_errors=True)


def _export(weights: bytes, out: Path, **manifest: Any) -> Path:
    """Runs in a child, the only place where the aggregator needs torch."""
    from export.folder import export_folder

    return export_folder(safetensors.numpy.load(weights), out, **manifest).path
