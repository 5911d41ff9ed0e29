"""The references that are in memory, ready for the line."""

import logging
import threading
from collections.abc import Collection
from pathlib import Path

from cachetools import LRUCache

from agent.store.references import reference_path
from models.errors import ModelError
from models.reference import Reference
from service.memory import release_freed_memory

log = logging.getLogger(__name__)

_KEPT = 3


class LoadedReferences:
    """Caches references. It is safe from any thread, and none waits while another loads."""

    def __init__(self, state_dir: Path, threads: int) -> None:
        self._state_dir = state_dir
        self._threads = threads
        self._loaded: LRUCache[str, Reference] = LRUCache(_KEPT)
        self._damaged: set[str] = set()
        self._lock = threading.Lock()

    def get(self, reference_id: str, keep: Collection[str | None]) -> Reference | None:
        """The reference, or None if its file is lost or damaged. `keep` is never unloaded."""
        with self._lock:
            if reference := self._loaded.get(reference_id):
                return reference
        if reference_id in self._damaged:
            return None
        return self.load(reference_id, keep)

    def load(self, reference_id: str, keep: Collection[str | None]) -> Reference | None:
        """Read the reference from its file, even if it is in memory. Otherwise like `get`."""
        path = reference_path(self._state_dir, reference_id)
        try:
            reference = Reference.open(path, self._threads)
            if reference.id != reference_id:
                raise ModelError(f"{path}: holds version {reference.id}")
            reference.warm_up()
        except Exception as error:  # Damage can raise anything, and must not stop the station.
            log.error("A reference cannot be used: %s", error)
            with self._lock:
                self._damaged.add(reference_id)
                self._loaded.pop(reference_id, None)
            return None
        release_freed_memory()  # no other thread could use what loading has freed in this one
        with self._lock:
            self._damaged.discard(reference_id)
            # Getting one counts as a use, so the others are unloaded first.
            kept = {key for key in keep if key and self._loaded.get(key)}
            self._grow(len(kept | {reference_id}))
            self._loaded[reference_id] = reference
        return reference

    def make_room_for(self, views: int) -> None:
        """Grow the cache, so that all views of one product stay loaded together."""
        with self._lock:
            self._grow(views + _KEPT - 1)

    def _grow(self, room: int) -> None:
        if room > self._loaded.maxsize:
            loaded, self._loaded = self._loaded, LRUCache(room)
            self._loaded.update(loaded)

    def is_lost(self, reference_id: str) -> bool:
        """Whether its file is gone, or has proved damaged."""
        path = reference_path(self._state_dir, reference_id)
        return reference_id in self._damaged or not path.exists()

    def keep_only(self, in_use: set[str | None]) -> bool:
        """Unload the versions that no product uses any more. True if there were any."""
        with self._lock:
            unused = [self._loaded.pop(key) for key in self._loaded.keys() - in_use]
        return bool(unused)  # they are freed here, outside the lock
