"""A small state file that is written on a thread of its own, so that no board waits for it."""

import threading
from collections.abc import Callable
from pathlib import Path

from service.files import write_atomically

_RETRY_SECONDS = 1.0


class BackgroundFile:
    """Writes `contents()` to `path` after each `save`, and tries again while the disk refuses."""

    def __init__(self, path: Path, contents: Callable[[], str]) -> None:
        self._path, self._contents = path, contents
        self._wake = threading.Event()
        self._is_stale = self._stopping = False
        self._thread = threading.Thread(target=self._run, name=path.stem, daemon=True)

    def save(self) -> None:
        """Ask for a write, from any thread. Returns at once."""
        self._is_stale = True
        self._wake.set()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """What is not saved yet is written first, if the disk allows."""
        self._stopping = True
        self._wake.set()
        self._thread.join(1)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._wake.wait(_RETRY_SECONDS)
            self._wake.clear()
            is_last = self._stopping
            if self._is_stale:
                self._is_stale = False
                try:
                    write_atomically(self._path, self._contents().encode())
                except OSError:  # the disk alarm tells of this
                    self._is_stale = True
