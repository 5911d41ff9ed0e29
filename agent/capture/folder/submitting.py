"""Reads a watched folder's waiting files, and submits each one once it is whole."""

import logging
import os
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from agent.board import Board
from agent.capture.config import SourceConfig
from agent.capture.folder.incomplete_files import UnwrittenParts
from agent.capture.folder.listing import FolderListing, stamp_of
from agent.capture.folder.queue import MAX_LIVE, FileQueue, WaitingFile
from agent.capture.folder.tidying import FolderTidier
from agent.capture.source import NO_TICKET, Capture, Submit, Trigger
from agent.store.boards import FileMark
from agent.store.images import content_hash
from boards.errors import DataError
from boards.images import decode_image, read_bytes

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5
_SETUP_FORGOTTEN = "it has waited through so many changeovers that its product is no longer known"
_DELETED = "another program moved or deleted the file before it was inspected"
_OVERWRITTEN = "the file was written over before it was inspected"


class FileSubmitter:
    """Submits one file at a time. `file_mark` says how a file was when it was last inspected."""

    def __init__(
        self,
        config: SourceConfig,
        listing: FolderListing,
        queue: FileQueue,
        tidier: FolderTidier,
        submit: Submit,
        file_mark: Callable[[bytes], FileMark | None],
    ) -> None:
        assert config.path is not None
        self._folder, self._deletes = config.path, config.delete_inspected
        self._listing, self._queue, self._tidier = listing, queue, tidier
        self._submit, self._file_mark = submit, file_mark
        self._unwritten = UnwrittenParts()
        self._last: Capture | None = None

    def submit_next(self) -> None:
        """Submit the next file that is ready, unless one is being inspected."""
        last, queue, now = self._last and self._last.progress, self._queue, time.monotonic()
        if last and not last.inspected.is_set():
            self._note_whole_files(now)
        elif queue.overwritten:
            self._submit_lost(queue.overwritten[0], _OVERWRITTEN)
            queue.overwritten.popleft()
        elif any(file.due <= now and self._take(file) for file in list(queue.live.values())):
            return
        # The backlog waits for each record to be stored, so that it cannot outrun the disk.
        elif not last or last.result.done() or last.held.is_set():
            queue.offer_backlog(self._take)

    def _note_whole_files(self, now: float) -> None:
        """Find which waiting live files are finished, as any change to those is another board."""
        for file in self._queue.live.values():
            if file.due <= now and file.is_whole is None:
                data, error = _read_whole(path := self._folder / file.name, as_text(file.name))
                in_doubt = error or self._unwritten.suspects(self._unwritten.share(file.name, data))
                file.is_whole = not in_doubt and _current_stamp(path) == file.stamp

    def _submit_lost(self, file: WaitingFile, reason: str) -> None:
        """Give an `error` to a picture that is gone, unless an earlier run inspected it."""
        key = self._tidier.key_of(file.name)
        if (earlier := self._file_mark(key)) and earlier.stamp == file.stamp:
            return
        # A mark with no stamp lets the file be inspected if it comes back.
        mark = FileMark(key, "", content_hash(b""))
        trigger = _trigger_of(file, file.ticket)
        self._last = Capture(as_text(file.name), error=reason, file=mark, trigger=trigger)
        self._submit(self._last)

    def _take(self, file: WaitingFile) -> bool:
        """Submit a file if it is new and whole, and say if it was. An unfinished one waits on."""
        key, path, name = (
            self._tidier.key_of(file.name),
            self._folder / file.name,
            as_text(file.name),
        )
        earlier = self._file_mark(key)
        earlier = None if earlier and self._tidier.was_deleted(earlier) else earlier
        if earlier and earlier.stamp == file.stamp:
            if self._deletes:
                self._tidier.delete_if_copied(earlier)
            # in a folder this small, names are probably reused
            elif len(self._listing) <= MAX_LIVE:
                self._unwritten.remember(file.name, _read_whole(path, name)[0])
            self._queue.drop(file)
            return False
        if file.name not in self._listing:
            if file.is_whole or file.name not in self._queue.live:
                self._submit_lost(file, _DELETED)
                self._queue.drop(file)
                return True
            log.warning("%r went before it was whole, as a writer's temporary file does", name)
            self._queue.drop(file)
            return False
        data, error = _read_whole(path, name)
        share, now = self._unwritten.share(file.name, data), time.monotonic()
        in_doubt = bool(error) or self._unwritten.suspects(share)
        if _current_stamp(path) != file.stamp or (
            in_doubt and not self._queue.has_rested(file, now)
        ):
            file.due = now + _RETRY_SECONDS  # its writer may have paused
            return False
        if not in_doubt:
            self._unwritten.remember(file.name, data)
        mark = FileMark(key, file.stamp, content_hash(data))
        if data and earlier and earlier.hash == mark.hash:  # touched, or copied in again
            self._tidier.update_mark(mark)
            self._queue.drop(file)
            return False
        if in_doubt:
            self._queue.given_up.append(file.name)
        if not error:
            self._unwritten.note_finished(share)
        # An error is safe to signal, but a pass on a picture that may be unfinished is not.
        ticket = NO_TICKET if in_doubt and not error else file.ticket
        capture = Capture(
            name,
            None if error else data,
            error=error or ("" if file.arrival.setup else _SETUP_FORGOTTEN),
            file=mark,
            in_doubt=in_doubt and not error,
            trigger=_trigger_of(file, ticket),
        )
        if self._deletes and not in_doubt:
            capture.progress.result.add_done_callback(
                partial(self._delete, mark, capture.progress.records)
            )
        self._queue.drop(file)
        self._last = capture
        self._submit(capture)
        return True

    def _delete(self, mark: FileMark, records: list[Board], result: Future[Board]) -> None:
        if result.exception() is None:
            self._tidier.delete(mark, records)


def _trigger_of(file: WaitingFile, ticket: int) -> Trigger:
    return Trigger(context=file.arrival.context, setup=file.arrival.setup, ticket=ticket)


def _read_whole(path: Path, name: str) -> tuple[bytes, str]:
    """The file's bytes, and why they are not a whole picture, if they are not."""
    data = b""
    try:
        data = read_bytes(path)
        decode_image(data, name, scale=0.125)
    except DataError as fault:
        return data, as_text(fault)
    except Exception as fault:  # one such file must not hold up those behind it
        return data, f"{name}: reading failed: {fault!r}"
    return data, ""


def _current_stamp(path: Path) -> str | None:
    try:
        return stamp_of(path.stat())
    except OSError:
        return None


def as_text(value: object) -> str:
    """The value as valid text, though file names may hold any bytes."""
    return os.fsencode(str(value)).decode(errors="replace")
