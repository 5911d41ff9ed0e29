"""A copy of each model that has been on the line, for restoring it and for inspecting again."""

import math
import shutil
import sqlite3
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from agent.store.changes import Changes
from boards.errors import DataError
from fileio.atomic import commit_file
from models.folder import MANIFEST, Manifest, ModelFolder

FOLDER = "past_models"
_LOCK_SECONDS = 0.2


class ModelArchive:
    """The folder of past models. What a full or locked disk refuses, `catch_up` writes later."""

    def __init__(self, state_dir: Path, changes: Changes) -> None:
        self._folder = state_dir / FOLDER
        self._changes = changes
        self._unrecorded: deque[tuple[str, str]] = deque()
        self._uncopied: ModelFolder | None = None
        self._lock = threading.Lock()

    def note_live(self, model: ModelFolder, author: str) -> None:
        """Record that this model is on the line now, unless the record says so already."""
        self._unrecorded.append((model.manifest.id, author))
        self._uncopied = model
        self.catch_up()

    def catch_up(self) -> None:
        """Write what `note_live` could not."""
        with self._lock, suppress(OSError, sqlite3.Error):
            while self._unrecorded:
                (model_id, author), last = self._unrecorded[0], self._changes.latest("model")
                if (before := last.after if last else None) != model_id:
                    self._changes.add(author, "model", before, model_id, "", _LOCK_SECONDS)
                self._unrecorded.popleft()
            if model := self._uncopied:
                self._copy(model)
                self._uncopied = None if self._uncopied is model else self._uncopied

    def open(self, model_id: str) -> ModelFolder:
        """Open a past model. Raises `DataError` for one that is not kept."""
        if not (model_id and (self._folder / model_id / MANIFEST).exists()):
            raise DataError(f"model {model_id} is no longer kept; see storage.keep_models")
        return ModelFolder.open(self._folder / model_id)

    def with_detector(self, detector_id: str) -> ModelFolder:
        """Any kept model that has this detector. Raises `DataError` if there is none."""
        return self.open(next(iter(self._ids_with(detector_id)), detector_id))

    def first_live(self, detector_id: str) -> float:
        """When this detector first went on the line, or infinity if that is not known."""
        ids, history = self._ids_with(detector_id), self._changes.page("model", "", 2**63 - 1, -1)
        return min((one.time for one in history if one.after in ids), default=math.inf)

    def _ids_with(self, detector_id: str) -> list[str]:
        ids = []
        for path in self._folder.glob(f"*/{MANIFEST}"):
            with suppress(OSError, ValueError):
                if Manifest.model_validate_json(path.read_bytes()).detector_id == detector_id:
                    ids.append(path.parent.name)
        return ids

    def keep_newest(self, count: int) -> None:
        """Delete all but the models that were on the line most recently."""
        with self._lock:
            folders = sorted(self._folder.glob("*"), key=lambda path: -path.stat().st_mtime)
            for folder in folders[count:]:
                shutil.rmtree(folder)

    def _copy(self, model: ModelFolder) -> None:
        folder = self._folder / model.manifest.id
        if not folder.exists():
            draft = folder.with_suffix(".part")
            try:
                commit_file(model.copy_to(draft), folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        folder.touch()
