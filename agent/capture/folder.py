"""A watched folder. It is polled, because network shares send no change notices."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent.capture.config import SourceConfig
from agent.capture.source import Capture, Source, Submit
from agent.error_boundary import ErrorBoundary
from agent.store import Store
from agent.store.boards import FileMark
from agent.store.images import content_hash
from boards.errors import DataError
from boards.images import IMAGE_SUFFIXES, OTHER_PICTURE_SUFFIXES, decode_image, read_bytes
from service.errors import ServiceError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_HUNG_SECONDS = 15
_RETRY_SECONDS = 0.5
_FORGET_SECONDS = 60


@dataclass
class _Sighting:
    stamp: str
    since: float
    done: bool
    next_try: float = 0.0


class FolderSource(Source):
    def __init__(
        self,
        config: SourceConfig,
        store: Store,
        submit: Submit,
        file_mark: Callable[[bytes], FileMark | None] | None = None,
    ) -> None:
        """`file_mark` replaces the store's, to count verdicts that it does not have yet."""
        assert config.path is not None
        self._config = config
        self._folder = config.path
        self._boards = store.boards
        self._images = store.images
        self._submit = submit
        self._file_mark = file_mark or store.boards.file_mark
        self._forget_at = 0.0
        self._seen: dict[Path, _Sighting] = {}
        self._fault: str | None = None
        self._delete_fault: str | None = None
        self._busy_since: float | None = None
        self._watching = ErrorBoundary("Watching the folder")
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="folder", daemon=True)
        if self._folder.is_file():
            raise ServiceError(f"source.path: {self._folder} is a file, not a folder")

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join(2)

    def problem(self) -> str | None:
        since = self._busy_since
        if since is not None and time.monotonic() - since > _HUNG_SECONDS:
            return f"The folder {_text(self._folder)} does not answer. Check the network share."
        return self._watching.problem or self._fault or self._delete_fault

    def _run(self) -> None:
        pause = 0.0
        while not self._stop.wait(pause):
            scan_seconds = 0.25
            with self._watching:
                try:
                    scan_seconds = self.poll()
                except sqlite3.Error as error:
                    self._fault, scan_seconds = f"Cannot tell which files are new: {error}", 1
            # A folder of many thousand files must not take a core from inspection.
            pause = max(_POLL_SECONDS, 4 * scan_seconds)

    def poll(self) -> float:
        """Inspect every file that is ready. Returns the processor time that listing took."""
        started = time.thread_time()
        faults: list[OSError] = []
        found = sorted(self._list(self._folder, faults))
        seen = {path: self._sighting(path, stamp) for _, path, stamp in found}
        for path in () if faults else self._seen.keys() - seen.keys():
            if not self._seen[path].done:
                log.warning("%r was moved or deleted before it was inspected", _text(path))
        # What was inspected on a full disk is known only here, so a hiccup must not erase it.
        self._seen = self._seen | seen if faults else seen
        self._fault = next((_describe(fault) for fault in faults), None)
        if seen and not faults:  # an empty folder may be a share that is not mounted
            self._forget_old_files()
        scan_seconds = time.thread_time() - started
        for path, sighting in seen.items():
            now = time.monotonic()
            settled = now - sighting.since >= self._config.settle_seconds
            if settled and not (sighting.done or now < sighting.next_try or self._stop.is_set()):
                self._busy_since = now
                self._take(path, sighting)
        self._busy_since = None
        return scan_seconds

    def _forget_old_files(self) -> None:
        if time.monotonic() >= self._forget_at:
            self._forget_at = time.monotonic() + _FORGET_SECONDS
            with suppress(sqlite3.Error):  # the disk alarm tells of this
                self._boards.forget_old_files({self._key(path) for path in self._seen})

    def _list(self, folder: Path, faults: list[OSError]) -> Iterator[tuple[int, Path, str]]:
        try:
            self._busy_since = time.monotonic()
            entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
        except OSError as error:
            if folder == self._folder or not isinstance(error, FileNotFoundError):
                faults.append(error)
            return
        for entry in entries:
            self._busy_since = time.monotonic()
            path = Path(entry.path)
            try:
                if entry.is_dir(follow_symlinks=False):
                    yield from self._list(path, faults)
                elif _is_picture(path) and entry.is_file():
                    status = entry.stat()
                    yield status.st_mtime_ns, path, _stamp(status)
            except FileNotFoundError:
                continue
            except OSError as error:
                faults.append(error)

    def _sighting(self, path: Path, stamp: str) -> _Sighting:
        known = self._seen.get(path)
        if known and known.stamp == stamp:
            return known
        mark = self._file_mark(key := self._key(path))
        if mark is None or mark.stamp != stamp:
            return _Sighting(stamp, time.monotonic(), done=False)
        # A crash may have come between a verdict and the deletion of its file.
        copy = self._boards.image_of_file(key) if self._config.delete_inspected else None
        if copy and self._images.holds(copy, mark.hash):
            self._delete(path, stamp, copy)
        return _Sighting(stamp, time.monotonic(), done=True)

    def _take(self, path: Path, sighting: _Sighting) -> None:
        name = _text(path.relative_to(self._folder))
        data, error = None, ""
        try:
            data = read_bytes(path)
            decode_image(data, name, scale=0.125)
        except DataError as fault:
            error = _text(fault)
        except Exception as fault:  # one such file must not hold up those behind it
            error = f"{name}: reading failed: {fault!r}"
        if _current_stamp(path) != sighting.stamp:
            return
        if error and time.monotonic() - sighting.since < self._config.give_up_seconds:
            sighting.next_try = time.monotonic() + _RETRY_SECONDS  # its writer may have paused
            return
        mark = FileMark(self._key(path), sighting.stamp, content_hash(data or b""))
        earlier = self._file_mark(mark.name)
        if data and earlier and earlier.hash == mark.hash:  # touched, or copied in again
            sighting.done = True
            self._boards.mark_file(mark)
            return
        capture = Capture(name, data=None if error else data, error=error, file=mark)
        self._busy_since = None
        self._submit(capture)
        sighting.done = True
        board = capture.result.result()
        if self._config.delete_inspected and board.id and board.image:
            self._delete(path, sighting.stamp, board.image)

    def _delete(self, path: Path, stamp: str, copy: str) -> None:
        try:
            self._images.secure(copy)
            if _current_stamp(path) == stamp:
                path.unlink()
                with suppress(sqlite3.Error):  # the mark then goes with its verdict
                    self._boards.forget_file(self._key(path))
            self._delete_fault = None
        except OSError as error:
            self._delete_fault = f"Inspected files cannot be deleted: {error.strerror}."

    def _key(self, path: Path) -> bytes:
        return bytes(path.relative_to(self._folder))


def _is_picture(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in IMAGE_SUFFIXES or suffix in OTHER_PICTURE_SUFFIXES


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size}@{status.st_mtime_ns}"


def _current_stamp(path: Path) -> str | None:
    try:
        return _stamp(path.stat())
    except OSError:
        return None


def _text(value: object) -> str:
    """File names may hold bytes that are not text."""
    return os.fsencode(str(value)).decode(errors="replace")


def _describe(fault: OSError) -> str:
    return f"Cannot read {_text(fault.filename)}: {fault.strerror}."
