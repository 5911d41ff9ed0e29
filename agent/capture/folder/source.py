"""A watched folder as a source. It is polled, because network shares send no change notices."""

import sqlite3
import threading
import time
from collections.abc import Callable

from agent.capture.config import SourceConfig
from agent.capture.folder.listing import FolderListing, Sighting
from agent.capture.folder.queue import MAX_LIVE, Arrival, FileQueue
from agent.capture.folder.submitting import FileSubmitter, as_text
from agent.capture.folder.tidying import FolderTidier
from agent.capture.source import Source, Submit
from agent.error_boundary import ErrorBoundary
from agent.store import Store
from agent.store.boards import FileMark
from service.errors import ServiceError

_POLL_SECONDS = 0.1
_FIRST_LISTING_SECONDS = 2.0
_HUNG_SECONDS = 15
_FORGET_SECONDS = 60


class FolderSource(Source):
    """Submits each new picture file of a folder. `FileQueue` and `FileSubmitter` do the work."""

    def __init__(
        self,
        config: SourceConfig,
        store: Store,
        submit: Submit,
        file_mark: Callable[[bytes], FileMark | None],
        board_arrived: Callable[[], int],
        arrival_of: Callable[[Sighting, bool], Arrival],
        table: str = "",
    ) -> None:
        """`table` is its name under `[sources]`, if it is a further folder."""
        assert config.path is not None
        if config.path.is_file():
            raise ServiceError(f"source.path: {config.path} is a file, not a folder")
        self.tidier = FolderTidier(config.path, store, table)
        self._folder, self._listing = config.path, FolderListing(str(config.path))
        self._queue = FileQueue(config, self._listing, board_arrived, arrival_of)
        self.submitter = FileSubmitter(
            config, self._listing, self._queue, self.tidier, submit, file_mark
        )
        self._scan_at = self._forget_at = 0.0
        self._fault: str | None = None
        self._listed, self._stop = threading.Event(), threading.Event()
        self._watching = ErrorBoundary("Watching the folder")
        self._thread = threading.Thread(target=self._run, name="folder", daemon=True)

    def start(self) -> None:
        self.tidier.start()
        self._thread.start()
        self._listed.wait(_FIRST_LISTING_SECONDS)

    def stop(self) -> None:
        self._stop.set()
        self._thread.join(1)
        self.tidier.stop()

    def problem(self) -> str | None:
        folder = as_text(self._folder)
        if time.monotonic() - self._listing.progress_at > _HUNG_SECONDS:
            return f"The folder {folder} does not answer. Check the network share."
        if not (self._listed.is_set() or self._watching.problem):
            return f"The folder {folder} is still being listed, as it holds so many files."
        return self._watching.problem or self._fault or self.tidier.problem()

    def _run(self) -> None:
        while not self._stop.is_set():
            with self._watching:
                try:
                    if time.monotonic() >= self._scan_at:
                        self.scan()
                    self.submitter.submit_next()
                except sqlite3.Error as error:
                    self._fault = f"Cannot tell which files are new: {error}"
                    self._stop.wait(1)
            self._stop.wait(_POLL_SECONDS / (10 if self._queue else 1))

    def scan(self) -> None:
        """Note what has arrived. This goes on during an inspection, which a new board overtakes."""
        began = time.thread_time()
        while self.tidier.deleted_names:
            self._listing.forget(self.tidier.deleted_names.popleft())
        sightings, faults = self._listing.scan(), self._listing.faults
        self._fault = next((_describe(fault) for fault in faults), None)
        twins = {one for one in sightings if self._listing.is_raw_twin(one.name)}
        for twin in twins:
            self.tidier.pass_over(twin.name, twin.stamp)
        self._queue.add([one for one in sightings if one not in twins])
        self._listed.set()
        # An empty folder may be a share that is not mounted.
        if len(self._listing) and not faults and time.monotonic() >= self._forget_at:
            self._forget_at = time.monotonic() + _FORGET_SECONDS
            self.tidier.forget_old_files(self._listing.__contains__)
        # Listing a huge folder must not take a core from inspection.
        rest = 2 * (time.thread_time() - began) if len(sightings) <= MAX_LIVE else 0
        self._scan_at = time.monotonic() + max(_POLL_SECONDS, rest)


def _describe(fault: OSError) -> str:
    return f"Cannot read {as_text(fault.filename).rstrip('/')}: {fault.strerror}."
