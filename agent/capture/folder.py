"""A watched folder. It is polled, because network shares send no change notices.

A file that is seen to arrive is live: it may answer the PLC. Any other is backlog, which is
inspected and recorded only while no live file waits.
"""

import heapq
import logging
import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from agent.capture.config import SourceConfig
from agent.capture.folder_listing import FolderListing, Sighting, stamp_of
from agent.capture.folder_tidying import FolderTidier
from agent.capture.incomplete_files import Freshness, UnwrittenParts
from agent.capture.source import NO_TICKET, Capture, Setup, Source, Submit, TriggerContext
from agent.error_boundary import ErrorBoundary
from agent.inspection.board import Board
from agent.store import Store
from agent.store.boards import FileMark
from agent.store.images import content_hash
from boards.errors import DataError
from boards.images import decode_image, read_bytes
from service.errors import ServiceError

log = logging.getLogger(__name__)

MAX_LIVE = 8
"""More files at once than this are a batch, not the board in the station."""
_LARGE_BATCH = 1000
_POLL_SECONDS = 0.1
_BACKLOG_SECONDS = 0.05
_FIRST_LISTING_SECONDS = 2.0
_HUNG_SECONDS = 15
_RETRY_SECONDS = 0.5
_FORGET_SECONDS = 60
_SETUP_FORGOTTEN = "it has waited through so many changeovers that its product is no longer known"
_DELETED = "another program moved or deleted the file before it was inspected"
_OVERWRITTEN = "the file was written over before it was inspected"


@dataclass(frozen=True)
class Arrival:
    """What held for a file when it came, however long it then waits."""

    setup: Setup | None
    """None if that is no longer known."""
    order: TriggerContext = field(default_factory=TriggerContext)


@dataclass(order=True)
class _Pending:
    can_wait: bool
    due: float
    modified: float
    name: str
    stamp: str = field(compare=False)
    since: float = field(compare=False)
    arrival: Arrival = field(compare=False)
    ticket: int = field(default=NO_TICKET, compare=False)
    is_whole: bool | None = field(default=None, compare=False)
    """Known only for a live file that was ready while another was being inspected."""


class FolderSource(Source):
    """Submits each new picture file of a folder, once it is whole.

    `file_mark` says how a file was when last inspected, and `board_arrived` gives a ticket.
    `arrival_of` is asked once for each new file, and is told whether the file is live.
    """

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
        self._config, self._folder = config, config.path
        self._submit, self._file_mark, self._board_arrived = submit, file_mark, board_arrived
        self._arrival_of = arrival_of
        self._listing = FolderListing(str(config.path))
        self._freshness, self._unwritten = Freshness(), UnwrittenParts()
        self._pending: dict[str, _Pending] = {}
        self._live: dict[str, _Pending] = {}
        self._backlog: list[_Pending] = []
        """A heap. An entry that is no longer in `_pending` is void."""
        self._overwritten: deque[_Pending] = deque()
        """Pictures that were written over before their turn, and still need their `error`."""
        self._submitted: Capture | None = None
        self._scan_at = self._forget_at = 0.0
        self._given_up: deque[str] = deque(maxlen=_LARGE_BATCH)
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
        folder = _text(self._folder)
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
                    self.take_next()
                except sqlite3.Error as error:
                    self._fault = f"Cannot tell which files are new: {error}"
                    self._stop.wait(1)
            self._stop.wait(_POLL_SECONDS / (10 if self._pending else 1))

    def scan(self) -> None:
        """Note what has arrived. This goes on during an inspection, which a new board overtakes."""
        began = time.thread_time()
        while self.tidier.deleted_names:
            self._listing.forget(self.tidier.deleted_names.popleft())
        sightings, faults = self._listing.scan(), self._listing.faults
        self._fault = next((_describe(fault) for fault in faults), None)
        self._queue(sightings)
        self._listed.set()
        # An empty folder may be a share that is not mounted.
        if len(self._listing) and not faults and time.monotonic() >= self._forget_at:
            self._forget_at = time.monotonic() + _FORGET_SECONDS
            self.tidier.forget_old_files(self._listing.__contains__)
        # Listing a huge folder must not take a core from inspection.
        rest = 2 * (time.thread_time() - began) if len(sightings) <= MAX_LIVE else 0
        self._scan_at = time.monotonic() + max(_POLL_SECONDS, rest)

    def _queue(self, sightings: list[Sighting]) -> None:
        now = time.monotonic()
        self._drop_replaced(sightings)
        arrivals = {each.name for each in sightings if self._is_arrival(each, now)}
        if len(arrivals) > MAX_LIVE:
            self._board_arrived()  # whichever is in the station, it is not the board before them
            arrivals.clear()
        for each in sightings:
            # The newest of a large batch may be the line's, and must not wait for all the others.
            can_wait = len(sightings) < _LARGE_BATCH or each is not sightings[-1]
            due = now + self._config.settle_seconds
            earlier, is_live = self._pending.get(each.name), each.name in arrivals
            arrival = (
                earlier.arrival if earlier and not is_live else self._arrival_of(each, is_live)
            )
            file = _Pending(can_wait, due, each.modified, each.name, each.stamp, now, arrival)
            self._pending[file.name] = file
            if file.name in self._live:  # it is still being written
                file.ticket = self._live[file.name].ticket
            elif is_live:
                file.ticket = self._board_arrived()
            else:
                heapq.heappush(self._backlog, file)
                continue
            self._live[file.name] = file
        while len(self._live) > MAX_LIVE:
            oldest = self._live.pop(next(iter(self._live)))
            oldest.ticket = NO_TICKET
            heapq.heappush(self._backlog, oldest)

    def _drop_replaced(self, sightings: list[Sighting]) -> None:
        """Drop the waiting files that were renamed, and the finished ones that were overwritten."""
        for each in sightings:
            file = self._pending.get(each.name)
            if file is None or file.stamp == each.stamp:
                continue
            # `absent_at` is when it was last seen unchanged.
            if file.is_whole or self._has_rested(file, each.absent_at):
                self._overwritten.append(file)
                self._drop(file)
        if stamps := {each.stamp for each in sightings}:
            for file in [one for one in self._pending.values() if one.stamp in stamps]:
                if file.name not in self._listing:
                    self._drop(file)

    def _is_arrival(self, sighting: Sighting, now: float) -> bool:
        """False for a writer that goes on with an earlier board's file."""
        if sighting.name in self._given_up:
            self._given_up.remove(sighting.name)
            return False
        earlier = self._pending.get(sighting.name)
        if sighting.name in self._live or (earlier and not self._has_rested(earlier, now)):
            return False
        return self._freshness.is_fresh(sighting)

    def _has_rested(self, file: _Pending, now: float) -> bool:
        return now - file.since >= self._config.give_up_seconds

    def take_next(self) -> None:
        """Submit the next file that is ready, unless one is being inspected."""
        last, now = self._submitted, time.monotonic()
        if last and not last.inspected.is_set():
            self._note_whole_files(now)
            return
        if self._overwritten:
            self._submit_lost(self._overwritten[0], _OVERWRITTEN)
            self._overwritten.popleft()
            return
        if any(file.due <= now and self._take(file) for file in list(self._live.values())):
            return
        if last and not (last.result.done() or last.held.is_set()):
            return  # the backlog goes no faster than the disk
        while self._backlog and self._backlog[0].due <= now:
            file = heapq.heappop(self._backlog)
            try:
                submitted = self._pending.get(file.name) is file and self._take(file)
            finally:
                if self._pending.get(file.name) is file:
                    file.can_wait = True
                    heapq.heappush(self._backlog, file)
            if submitted or time.monotonic() > now + _BACKLOG_SECONDS:
                return

    def _note_whole_files(self, now: float) -> None:
        """Find which waiting live files are finished, as any change to those is another board."""
        for file in self._live.values():
            if file.due <= now and file.is_whole is None:
                data, error = _read_whole(path := self._folder / file.name, _text(file.name))
                in_doubt = error or self._unwritten.suspects(self._unwritten.share(file.name, data))
                file.is_whole = not in_doubt and _current_stamp(path) == file.stamp

    def _submit_lost(self, file: _Pending, reason: str) -> None:
        """Give an `error` to a picture that is gone, unless an earlier run inspected it."""
        key = self.tidier.key_of(file.name)
        if (earlier := self._file_mark(key)) and earlier.stamp == file.stamp:
            return
        self._submitted = Capture(
            _text(file.name),
            error=reason,
            order=file.arrival.order,
            setup=file.arrival.setup,
            file=FileMark(key, "", content_hash(b"")),  # so that it is inspected if it returns
            plc_ticket=file.ticket,
        )
        self._submit(self._submitted)

    def _take(self, file: _Pending) -> bool:
        """Whether it was submitted. It stays pending if it must be tried again."""
        key, path, name = self.tidier.key_of(file.name), self._folder / file.name, _text(file.name)
        earlier = self._file_mark(key)
        earlier = None if earlier and self.tidier.was_deleted(earlier) else earlier
        if earlier and earlier.stamp == file.stamp:
            if self._config.delete_inspected:
                self.tidier.delete_if_copied(earlier)
            elif len(self._listing) <= MAX_LIVE:  # so few names are likely to be written over
                self._unwritten.remember(file.name, _read_whole(path, name)[0])
            return self._drop(file)
        if file.name not in self._listing:
            if file.is_whole or file.name not in self._live:
                self._submit_lost(file, _DELETED)
                self._drop(file)
                return True
            log.warning("%r went before it was whole, as a writer's temporary file does", name)
            return self._drop(file)
        data, error = _read_whole(path, name)
        share, now = self._unwritten.share(file.name, data), time.monotonic()
        in_doubt = bool(error) or self._unwritten.suspects(share)
        if _current_stamp(path) != file.stamp or (in_doubt and not self._has_rested(file, now)):
            file.due = now + _RETRY_SECONDS  # its writer may have paused
            return False
        if not in_doubt:
            self._unwritten.remember(file.name, data)
        mark = FileMark(key, file.stamp, content_hash(data))
        if data and earlier and earlier.hash == mark.hash:  # touched, or copied in again
            self.tidier.update_mark(mark)
            return self._drop(file)
        if in_doubt:
            self._given_up.append(file.name)
        if not error:
            self._unwritten.note_finished(share)
        # An error is safe to signal, but a pass on a picture that may be unfinished is not.
        ticket = NO_TICKET if in_doubt and not error else file.ticket
        capture = Capture(
            name,
            None if error else data,
            error=error or ("" if file.arrival.setup else _SETUP_FORGOTTEN),
            order=file.arrival.order,
            setup=file.arrival.setup,
            file=mark,
            plc_ticket=ticket,
            in_doubt=in_doubt and not error,
        )
        if self._config.delete_inspected and not in_doubt:
            capture.result.add_done_callback(partial(self._delete, mark, capture.records))
        self._drop(file)
        self._submitted = capture
        self._submit(capture)
        return True

    def _drop(self, file: _Pending) -> bool:
        del self._pending[file.name]
        self._live.pop(file.name, None)
        return False

    def _delete(self, mark: FileMark, records: list[Board], result: Future[Board]) -> None:
        if result.exception() is None:
            self.tidier.delete(mark, records)


def _read_whole(path: Path, name: str) -> tuple[bytes, str]:
    """The file's bytes, and why they are not a whole picture, if they are not."""
    data = b""
    try:
        data = read_bytes(path)
        decode_image(data, name, scale=0.125)
    except DataError as fault:
        return data, _text(fault)
    except Exception as fault:  # one such file must not hold up those behind it
        return data, f"{name}: reading failed: {fault!r}"
    return data, ""


def _current_stamp(path: Path) -> str | None:
    try:
        return stamp_of(path.stat())
    except OSError:
        return None


def _text(value: object) -> str:
    """File names may hold bytes that are not text."""
    return os.fsencode(str(value)).decode(errors="replace")


def _describe(fault: OSError) -> str:
    return f"Cannot read {_text(fault.filename).rstrip('/')}: {fault.strerror}."
