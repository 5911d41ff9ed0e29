"""Takes the fleet's releases onto the line: their names at once, their detectors once judged."""

import shutil
import threading
from functools import partial
from pathlib import Path

from agent.learning import jobs
from agent.learning.job_runner import JobRunner, entry_for
from export.classes import with_classes
from export.fleet_classifier import is_same_classifier, with_classifier_of
from federation import gate
from federation.tensors import fingerprint
from federation.wire.blobs import BlobStore
from federation.wire.messages import ModelFiles, Release
from models.errors import ModelError
from models.folder import WEIGHTS, Manifest, ModelFolder
from models.networks.classes import has_same_detector
from service.job import JobFailed


class Installer:
    """Checks each release, and puts it on the line, leaves it waiting or refuses it."""

    def __init__(self, runner: JobRunner, store: BlobStore) -> None:
        self._runner, self._slots, self._store = runner, runner.slots, store
        self._incoming = runner.folder / "incoming"
        self._needs_approval = runner.config.approval == "always"

    def unpack(self, model: ModelFiles, path: Path) -> ModelFolder:
        """Copy a model out of the store. Raises `ModelError` unless it is the one announced."""
        folder = ModelFolder.open(self._store.copy_to(model.files, path))
        if _identity(folder.manifest) != (model.id, model.fingerprint):
            raise ModelError("its files are not the model, architecture and classes announced")
        return folder

    def install(self, release: Release, cancelled: threading.Event) -> None:
        """Act on a release whose files are in the store. A withdrawn model is taken off first."""
        slots, source, model = self._slots, f"release {release.sequence}", release.model
        slots.renumber(release.reissued)
        slots.withdraw(release.withdrawn)
        try:
            if _identity(slots.live.manifest) == (model.id, model.fingerprint):
                slots.confirm_live(release)
            else:
                self._offer(release, source, cancelled)
        except (ModelError, JobFailed) as error:
            slots.refuse_release(source, model.id, str(error), "it failed the station's checks")
        finally:
            shutil.rmtree(self._incoming, ignore_errors=True)
        slots.withdraw(release.withdrawn)

    def _offer(self, release: Release, source: str, cancelled: threading.Event) -> None:
        slots, model = self._slots, self.unpack(release.model, self._incoming)
        live, compared_with = self._intact_live(), slots.live.manifest
        # A rollback is not judged, as the hold-out may not show the fault behind it. It is urgent,
        # so it is proved once it is live.
        is_rollback = release.rollback or slots.runs_withdrawn
        if live and has_same_detector(live, model):
            path = self._with_names(live, model, cancelled, model.path / WEIGHTS).path
            shortfall = slots.live_entry.shortfall
            finding = gate.Finding("pass", "only its names are new", shortfall=shortfall)
            if not (is_rollback or is_same_classifier(live.manifest, model.manifest)):
                finding = self._runner.proved(path, finding, cancelled)
        else:
            if live and not is_rollback:
                compared_with = self._pass_on_names(live, model, source, cancelled)
            path, own = model.copy_to(slots.new_folder()), self._runner.config.hold_out
            rules = gate.Rules(own.min_defects, own.tolerance, own.class_tolerance)
            finding = self._runner.validate(path, rules, cancelled, proves=not is_rollback)
        if is_rollback:
            finding = gate.Finding("pass", "the fleet was rolled back")
        if finding.verdict == "fail":
            slots.refuse_release(source, model.manifest.id, finding.reason, finding.reason)
        else:
            asks, proved = self._needs_approval, None if is_rollback else compared_with
            rounds = release.trained_to_round, release.lost_rounds
            entry = entry_for(path, source, finding, asks, *rounds, proved)
            slots.offer(entry, compared_with.id)

    def _intact_live(self) -> ModelFolder | None:
        """The live model, unless its files are damaged and the release is what repairs them."""
        try:
            return ModelFolder.open(self._slots.live.path)
        except ModelError:
            return None

    def _pass_on_names(
        self, live: ModelFolder, model: ModelFolder, source: str, cancelled: threading.Event
    ) -> Manifest:
        """Put a release's names on the live detector, whatever becomes of the release's own.

        Returns the model that is then live, unless a person has changed that meanwhile.
        """
        slots, ours, theirs = self._slots, live.manifest, model.manifest
        has_new_classes = theirs.classes != ours.classes and ours.is_extended_by(theirs.classes)
        has_new_classifier = bool(theirs.examples) and not is_same_classifier(ours, theirs)
        is_frozen = self._needs_approval or slots.state.pinned
        if is_frozen or not (has_new_classes or has_new_classifier):
            return ours
        named = self._with_names(live, model, cancelled)
        if has_new_classifier and self._runner.loses_faults(named.path, cancelled):
            return ours
        entry = slots.live_entry.with_names(named, f"the names of {source}")
        return named.manifest if slots.offer(entry, ours.id, keep_waiting=True) else ours

    def _with_names(
        self,
        live: ModelFolder,
        model: ModelFolder,
        cancelled: threading.Event,
        weights: Path | None = None,
    ) -> ModelFolder:
        """A copy of the live model with the classifier and any further classes of `model`.

        It keeps the live graphs and thresholds, so it needs no gate. A new classifier needs a
        proof, as it gives the second look for known faults.
        """
        classes = model.manifest.classes
        classes = classes if live.manifest.is_extended_by(classes) else live.manifest.classes
        extended = with_classes(live, classes, self._slots.new_folder(), weights)
        named = with_classifier_of(extended, model, extended.path)
        self._runner.run_beside(partial(jobs.self_check, named.path, 1), cancelled)
        return named


def _identity(manifest: Manifest) -> tuple[str, str]:
    """The id alone will not do, as a class-agnostic model keeps it when it gains a class."""
    return manifest.id, fingerprint(manifest.architecture, manifest.classes)
