"""The global model and the releases. Changes here are kept once the caller saves the state."""

import logging
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.numpy

from aggregator.records import Records
from aggregator.releases.model_store import ModelStore
from aggregator.releases.withdrawal import withdrawn_models
from aggregator.rounds.record import Offer
from aggregator.state import GlobalModelFiles, ReleaseRecord, State
from export.classifier import backbone_graph
from export.fleet_classifier import (
    contributions_in,
)
from federation import lifecycle
from federation.compression import size_limit, unpack
from federation.engine import GlobalModel
from federation.errors import FederationError
from federation.gate import Approval, Finding, RefusalStreak, Shortfall
from federation.tensors import Layout, Tensors
from federation.update import Update
from federation.wire.blobs import BlobStore
from federation.wire.fields import Blob
from federation.wire.messages import ModelFiles, Outcome, Release, Reply
from models.classifier import Sums
from models.errors import ModelError
from models.folder import BACKBONE_ONNX, GOLDEN_ONNX, SUMS, WEIGHTS, Manifest, ModelFolder
from models.networks.classes import remap_classes
from service.job import Job

log = logging.getLogger(__name__)

_KEPT_BY_EXPORT = ("architecture", "scale", "framing", "thresholds")


class Registry:
    def __init__(self, state_dir: Path, records: Records, store: BlobStore, first: Path) -> None:
        self._records = records
        self._scratch = state_dir / "scratch"
        self.store = store
        self.models = ModelStore(store, self._scratch)
        self._backbone: bytes | None = None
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
        manifest, copy = folder.manifest, self.models.open(self.models.put(folder))
        floats = {name: digest for name, digest in manifest.hashes.items() if ".int8." not in name}
        model = self.models.put(copy.updated(hashes=floats, metrics={}))
        self.state = State(
            architecture=manifest.architecture,
            classes=tuple(manifest.classes),
            scale=manifest.scale,
            framing=manifest.framing,
            global_model=GlobalModelFiles(weights=model.files[WEIGHTS]),
        )
        self.release = self._write_release(Release(sequence=1, model=model), "the first model")
        self._note_own_sums(model.files.get(SUMS))
        self._records.save(self.state, self.release)

    def repair(self) -> None:
        """The release is on disk twice, as a folder and in the store. Either repairs the other."""
        message = self.release.message
        folder = self._records.release_folder(message.sequence)
        try:
            self.models.put(ModelFolder.open(folder))
        except ModelError:
            self.store.copy_to(message.model.files, folder)

    def backbone(self) -> bytes:
        """The release's own if it has one, so that sites fetch it once. Raises `ModelError`."""
        if blob := self.release.message.model.files.get(BACKBONE_ONNX):
            self.repair()
            return self.store.read(blob)
        self._backbone = self._backbone or backbone_graph()
        return self._backbone

    def _note_own_sums(self, sums: Blob | None) -> None:
        """For the release's `origin`: the sums that a first or offered model came with."""
        if sums:
            self.state.naming.own_sums[self.release.origin] = sums

    def _own_sums(self) -> Sums:
        return self.models.sums(self.state.naming.own_sums.get(self.release.origin))

    def pooled_candidate(self, of_sites: Sums, contributions: Iterable[str]) -> ModelFiles:
        """The release, with a classifier of its origin's own sums and the sites'."""
        release, sums = self.release.message.model, self._own_sums() + of_sites
        return self.models.with_sums(release, sums, contributions, self.backbone())

    def with_fleet_sums(
        self, detector: ModelFiles, offered: bool, own_sums: Blob | None
    ) -> ModelFiles:
        """A detector with the release's classifier.

        The `own_sums` that an offered model came with take the place of those that the release did.
        """
        models, release = self.models, self.release.message.model
        if not offered:
            return models.with_classifier_of(detector, release)
        sums = models.sums(release.files.get(SUMS)) - self._own_sums() + models.sums(own_sums)
        contributions = contributions_in(models.manifest(release))
        backbone = self.backbone() if sums.names else None
        return models.with_sums(detector, sums, contributions, backbone)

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
        release = self.models.manifest(self.release.message.model)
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

    def _write_release(self, message: Release, reason: str) -> ReleaseRecord:
        earlier = [record.message for record in reversed(self._records.releases())]
        lost = tuple(model for model in self.state.lost_withdrawn if model != message.model.id)
        self.state.lost_withdrawn = lost
        self.withdrawn = withdrawn_models([*earlier, message], lost)
        message = message.model_copy(update={"withdrawn": self.withdrawn})
        path = self.store.copy_to(
            message.model.files, self._records.release_folder(message.sequence)
        )
        manifest = ModelFolder.open(path).manifest
        log.info("Release %d is model %s: %s", message.sequence, message.model.id, reason)
        return ReleaseRecord(
            message=message, classes=manifest.classes, examples=manifest.examples, reason=reason
        )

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
        self,
        detector: ModelFiles,
        reason: str,
        round_number: int | None = None,
        offered: bool = False,
        own_sums: Blob | None = None,
    ) -> ReleaseRecord:
        """With the fleet's classifier as it is by now. Rounds go on from an offered model."""
        self._publish(
            self.with_fleet_sums(detector, offered, own_sums), reason
        ).round = round_number
        self.state.waiting, self.state.streak = None, RefusalStreak()
        if offered:
            self.release.origin = self.release.message.sequence
            self._note_own_sums(own_sums)
            if self.state.naming.waiting:
                # It holds the last model's own sums, so the sites' are pooled again.
                self.state.naming.waiting, self.state.naming.tried = None, {}
            self._adopt_release()
        return self.release

    def publish_classifier(self, candidate: ModelFiles, reason: str) -> ReleaseRecord:
        """With the release's detector as it is by now. Training goes on undisturbed."""
        model = self.models.with_classifier_of(self.release.message.model, candidate)
        return self._publish(model, f"a new classifier: {reason}")

    def _publish(self, model: ModelFiles, reason: str) -> ReleaseRecord:
        previous, origin = self.release.message.sequence, self.release.origin
        self.release = self._write_release(
            Release(sequence=self.last_sequence + 1, model=model), reason
        )
        self.release.previous, self.release.origin = previous, origin
        return self.release

    def _adopt_release(self) -> None:
        state, manifest = self.state, self.models.manifest(self.release.message.model)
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
        model = self.models.put(
            ModelFolder.open(self._records.release_folder(target.message.sequence))
        )
        message = Release(sequence=self.last_sequence + 1, model=model, rollback=True)
        crosses_an_offer = target.origin != self.release.origin
        self.release = self._write_release(message, reason)
        self.release.previous, self.release.origin = target.previous, target.origin
        self.state.waiting, self.state.shortfall = None, Shortfall()
        self.state.naming.waiting = None
        if crosses_an_offer:
            self._adopt_release()
        else:
            self.return_to_release()
        return self.release

    def tidy(self, keep_releases: int) -> None:
        """Between rounds, and only after saving: remove files that the state does not name."""
        self.store.sweep(self.state.blobs(self.release))
        releases = [record.message for record in self._records.releases()]
        # New classifiers come often, and must not push the earlier detectors out.
        newest_by_detector: dict[Blob, Release] = {}
        for release in releases:
            newest_by_detector.setdefault(release.model.files[WEIGHTS], release)
        kept = [*releases[:keep_releases], *list(newest_by_detector.values())[:keep_releases]]
        for sequence in {one.sequence for one in releases} - {one.sequence for one in kept}:
            shutil.rmtree(self._records.release_folder(sequence), ignore_errors=True)


def _export(weights: bytes, out: Path, **manifest: Any) -> Path:
    """Runs in a child, the only place where the aggregator needs torch."""
    from export.folder import export_folder

    return export_folder(safetensors.numpy.load(weights), out, **manifest).path
