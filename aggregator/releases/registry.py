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
from aggregator.releases import child_jobs
from aggregator.releases.model_store import ModelStore
from aggregator.releases.withdrawal import reissued_models, withdrawn_models
from aggregator.rounds.record import Offer
from aggregator.state import Candidate, GlobalModelFiles, ReleaseRecord, State
from export.classifier import backbone_graph
from export.fleet_classifier import (
    contributions_in,
)
from federation import lifecycle
from federation.compression import size_limit, unpack
from federation.engine import GlobalModel
from federation.errors import FederationError
from federation.gate import Approval, Finding, RefusalStreak, Shortfall
from federation.lost_rounds import after_reset
from federation.tensors import Layout, Tensors
from federation.update import Update
from federation.wire.blobs import BlobStore
from federation.wire.fields import Blob, LostRounds
from federation.wire.messages import ModelFiles, Outcome, Release, Reply
from models.classifier import Sums
from models.errors import ModelError
from models.folder import BACKBONE_ONNX, SUMS, WEIGHTS, Manifest, ModelFolder
from models.networks.classes import remap_classes
from models.training.network_choice import Misfit
from service.job import Job

log = logging.getLogger(__name__)


class Registry:
    """Holds the state, makes each release, and keeps the files that both need."""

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
            self.manifest = self.models.manifest(self.release.message.model)
            """The release's."""
        else:
            self._begin(ModelFolder.open(first))

    def _begin(self, folder: ModelFolder) -> None:
        """Make release 1, with no INT8 files, as each station quantises on its own boards."""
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
        self.release = self._write_release(
            Release(sequence=1, model=model, trained_to_round=0), "the first model"
        )
        self._note_own_sums(model.files.get(SUMS))
        self._records.save(self.state, self.release)

    def repair(self) -> None:
        """Mend the release's files. They are on disk twice, as a folder and in the store."""
        message = self.release.message
        folder = self._records.release_folder(message.sequence)
        try:
            self.models.put(ModelFolder.open(folder))
        except ModelError:
            self.store.copy_to(message.model.files, folder)

    def backbone(self) -> bytes:
        """The backbone's graph: the release's if it has one, so that sites fetch it only once."""
        if blob := self.release.message.model.files.get(BACKBONE_ONNX):
            self.repair()
            return self.store.read(blob)
        self._backbone = self._backbone or backbone_graph()
        return self._backbone

    def _note_own_sums(self, sums: Blob | None) -> None:
        """Record the sums that a first or offered model came with, under the release's origin."""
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
        contributions = contributions_in(self.manifest)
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

    def save_global_model(
        self, model: GlobalModel, replies: Mapping[str, Reply], number: int
    ) -> None:
        """Keep the global model that the round of this number has made."""
        known = self.state.global_model.controls | dict(replies)
        self.state.global_model = GlobalModelFiles(
            weights=self.put(model.weights),
            memory=self.put(model.memory) if model.memory else None,
            controls={site: known[site] for site in model.latest},
            lineage=self.state.global_model.lineage,
            last_round=number,
            lost_rounds=self.state.global_model.lost_rounds,
        )

    def restart_from(self, weights: Blob) -> None:
        """Make these the global weights, and forget all optimiser state, here and at the sites."""
        old = self.state.global_model
        self.state.global_model = GlobalModelFiles(
            weights=weights,
            lineage=old.lineage + 1,
            last_round=old.last_round,
            lost_rounds=old.lost_rounds,
        )
        self.state.streak = RefusalStreak()

    def return_to_release(self) -> None:
        """Make the release the global model again, with its network and its classes."""
        self.repair()
        state, manifest = self.state, self.manifest
        state.architecture, state.classes = manifest.architecture, manifest.classes
        state.scale, state.framing = manifest.scale, manifest.framing
        state.classes_requested = tuple(
            name for name in state.classes_requested if name not in state.classes
        )
        state.new_network_rounds = None
        release = self.release.message
        self._reset_to(release.model.files[WEIGHTS], release.lost_rounds, release.trained_to_round)

    def _reset_to(self, weights: Blob, lost: LostRounds, trained_to: int | None) -> None:
        """Restart from the weights of an earlier round, which loses the rounds since."""
        self.restart_from(weights)
        files = self.state.global_model
        files.lost_rounds = after_reset(lost, trained_to, files.last_round)

    def change_network(self, misfit: Misfit, weights: bytes) -> None:
        """Make an untrained network the global model. The release stays until that passes."""
        state = self.state
        state.architecture, state.scale = misfit.architecture, misfit.scale
        state.framing = misfit.framing
        state.new_network_rounds, state.network_due_at = 0, misfit.next_try
        self._reset_to(self.store.put(weights), (), 0)
        log.info("The fleet moves to %s, as %s", misfit.architecture, misfit.reason)

    def conclude(self, finding: Finding, approval: Approval) -> tuple[Outcome, str]:
        """The round's outcome and its reason. The global model may return to the release."""
        conclusion = lifecycle.conclude(finding, approval, self.state.streak)
        self.state.streak = conclusion.streak
        if not conclusion.returns_to_release:
            return conclusion.outcome, finding.reason
        self.return_to_release()
        return conclusion.outcome, f"{finding.reason}; the global model returns to the release"

    def start_export(self, weights: Blob, classes: Sequence[str]) -> Job[Path]:
        """Begin to export the global model's `weights`, in a child process."""
        state, release = self.state, self.manifest
        changes: dict[str, Any] = {"parent": release.id}
        if state.new_network_rounds is not None:
            changes = {name: getattr(state, name) for name in ("architecture", "scale", "framing")}
            changes |= {"thresholds": {}, "parent": None}
        return self._export_like(release, weights, classes=classes, golden_graph=True, **changes)

    def start_offer_export(self, offer: Offer) -> Job[Path]:
        """Begin to export an offered model again, so that its graphs surely match its weights."""
        return self._export_like(offer.manifest, offer.weights)

    def _export_like(self, model: Manifest, weights: Blob, **changes: Any) -> Job[Path]:
        out = self._scratch / "exported"
        shutil.rmtree(out, ignore_errors=True)
        return Job(partial(child_jobs.export, model, self.store.read(weights), out, **changes))

    def start_class_export(self, classes: Sequence[str]) -> Job[list[Path]]:
        """Begin to give these classes to the release, and to any candidate that waits."""
        self.repair()
        models = [one.model for one in (self.release.message, self.state.waiting) if one]
        copies = [self.models.open(one, f"extended-{n}") for n, one in enumerate(models)]
        return Job(partial(child_jobs.export_with_classes, copies, classes))

    def _write_release(self, message: Release, reason: str) -> ReleaseRecord:
        earlier = [record.message for record in reversed(self._records.releases())]
        lost = tuple(model for model in self.state.lost_withdrawn if model != message.model.id)
        self.state.lost_withdrawn = lost
        self.withdrawn = withdrawn_models([*earlier, message], lost)
        reissued = reissued_models([*earlier, message])
        message = message.model_copy(update={"withdrawn": self.withdrawn, "reissued": reissued})
        path = self.store.copy_to(
            message.model.files, self._records.release_folder(message.sequence)
        )
        self.manifest = manifest = ModelFolder.open(path).manifest
        log.info("Release %d is model %s: %s", message.sequence, message.model.id, reason)
        return ReleaseRecord(
            message=message,
            classes=manifest.classes,
            examples=manifest.examples,
            reason=reason,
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

    def publish(self, candidate: Candidate, reason: str) -> ReleaseRecord:
        """Release a detector, with the fleet's classifier as it is by now."""
        state, offered = self.state, candidate.offered
        model = self.with_fleet_sums(candidate.model, offered, candidate.own_sums)
        trained_to = 0 if offered else candidate.round
        self._publish(model, reason, trained_to, candidate.lost_rounds).round = candidate.round
        state.waiting, state.streak = None, RefusalStreak()
        state.shortfall = candidate.finding.shortfall
        if offered or candidate.new_network:
            state.misfit = state.new_network_rounds = None
        if offered:
            self.release.origin = self.release.message.sequence
            self._note_own_sums(candidate.own_sums)
            if state.naming.waiting:
                # The waiting classifier includes the replaced model's own sums, so it is dropped
                # and the sites' sums are pooled again.
                state.naming.waiting, state.naming.tried = None, {}
            self.return_to_release()
        return self.release

    def publish_classifier(self, candidate: ModelFiles, reason: str) -> ReleaseRecord:
        """Release a classifier, with the present detector. Training goes on undisturbed."""
        release = self.release.message
        model = self.models.with_classifier_of(release.model, candidate)
        reason = f"a new classifier: {reason}"
        return self._publish(model, reason, release.trained_to_round, release.lost_rounds)

    def publish_classes(self, exported: Sequence[Path]) -> None:
        """Release what `start_class_export` made. It detects nothing new, so is not judged."""
        state, last = self.state, self.release.message
        extended, *waiting = (self.models.put(ModelFolder.open(path)) for path in exported)
        classes = self.models.manifest(extended).classes
        added = [name for name in classes if name not in state.classes]
        weights = remap_classes(self._tensors(state.global_model.weights), state.classes, classes)
        self.restart_from(self.put(weights))
        state.classes = classes
        state.classes_requested = tuple(n for n in state.classes_requested if n not in classes)
        if state.waiting:
            state.waiting.model = waiting[0]
        self._publish(
            self.models.with_classifier_of(extended, last.model),
            f"the last release, with the new class {', '.join(added)}",
            last.trained_to_round,
            last.lost_rounds,
        )

    def _publish(
        self, model: ModelFiles, reason: str, trained_to: int | None, lost: LostRounds
    ) -> ReleaseRecord:
        previous, origin = self.release.message.sequence, self.release.origin
        message = Release(
            sequence=self.last_sequence + 1,
            model=model,
            trained_to_round=trained_to,
            lost_rounds=lost,
        )
        self.release = self._write_release(message, reason)
        self.release.previous, self.release.origin = previous, origin
        return self.release

    def rollback_target(self, sequence: int | None) -> ReleaseRecord:
        """The release of that number, by default the one before, if it can be released again."""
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

    def roll_back(self, target: ReleaseRecord, reason: str) -> None:
        """Release the target's model under a new number, and go on from it."""
        self.models.put(ModelFolder.open(self._records.release_folder(target.message.sequence)))
        changes = {"sequence": self.last_sequence + 1, "rollback": True}
        self.release = self._write_release(target.message.model_copy(update=changes), reason)
        self.release.previous, self.release.origin = target.previous, target.origin
        state = self.state
        state.waiting, state.naming.waiting, state.misfit = None, None, None
        state.shortfall = Shortfall()
        self.return_to_release()

    def tidy(self, keep_releases: int) -> None:
        """Remove the files that the state does not name. Call it between rounds, after saving."""
        self.store.sweep(self.state.blobs(self.release))
        releases = [record.message for record in self._records.releases()]
        # New classifiers come often, and must not push the earlier detectors out.
        newest_by_detector: dict[Blob, Release] = {}
        for release in releases:
            newest_by_detector.setdefault(release.model.files[WEIGHTS], release)
        kept = [*releases[:keep_releases], *list(newest_by_detector.values())[:keep_releases]]
        for sequence in {one.sequence for one in releases} - {one.sequence for one in kept}:
            shutil.rmtree(self._records.release_folder(sequence), ignore_errors=True)
