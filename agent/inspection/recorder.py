"""Stores verdicts. When the disk will not take them, they wait and the line goes on."""

import json
import logging
import os
import sqlite3
import time
from collections import deque
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from typing import Self

from agent.board import Board
from agent.inspection.view_result import InspectedBoard
from agent.store import Store
from agent.store.boards import FileMark, board_from_values, values_of
from agent.store.images import content_hash
from agent.store.outbox import OutboxMessage
from agent.store.overflow import Overflow
from boards.errors import DataError
from service.database import is_damage, is_locked

log = logging.getLogger(__name__)

_MAX_WAITING = 20_000
_RETRY_SECONDS = 2.0
_CATCH_UP_SECONDS = 0.05
_LOCK_SECONDS, _RETRY_LOCK_SECONDS = 2.0, 0.05


@dataclass(frozen=True)
class _Entry:
    board: Board
    golden_wh: tuple[int, int] | None
    file: FileMark | None
    message: OutboxMessage | None

    def to_bytes(self) -> bytes:
        file = self.file and (os.fsdecode(self.file.name), self.file.stamp, self.file.hash)
        message = self.message and astuple(self.message)
        return json.dumps([values_of(self.board), self.golden_wh, file, message]).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        board, golden_wh, file, message = json.loads(data)
        return cls(
            board_from_values(board),
            golden_wh and tuple(golden_wh),
            file and FileMark(os.fsencode(file[0]), *file[1:]),
            message and OutboxMessage(*message),
        )


class Recorder:
    """Writes verdicts to the store. Other threads may call only `problem` and `file_mark`.

    Waiting verdicts are also in the overflow file. Otherwise a restart would lose them, and
    give their files a second verdict.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: deque[_Entry] = deque()
        self._marks: dict[bytes, FileMark] = {}
        self._next_try = 0.0
        self._image_fault = ""
        self._database_fault = "they were waiting when the station stopped"
        self._remedy = "Free some space"
        self._only_in_memory = False
        self._dropped = 0
        self._overflow = Overflow(store.images.state_dir / "overflow")
        for entry in map(_Entry.from_bytes, self._overflow.open()):
            if not store.boards.stored_as(entry.board):
                self._hold(entry)
        if not self._waiting:
            self._overflow.clear()

    def problem(self) -> str | None:
        """An alarm's text, while verdicts or images cannot be stored."""
        if self._waiting:
            warning = " A restart now would lose some." if self._only_in_memory else ""
            if self._dropped:
                warning += f" No more can wait: the oldest {self._dropped:,} are lost."
            return (
                f"Verdicts cannot be stored ({self._database_fault}). Inspection goes on, with "
                f"{len(self._waiting):,} waiting. {self._remedy}.{warning}"
            )
        if self._image_fault:
            return f"Images cannot be stored ({self._image_fault}). Inspection goes on."
        return None

    def file_mark(self, name: bytes) -> FileMark | None:
        """How a watched file was when last inspected, counting verdicts that still wait."""
        return self._marks.get(name) or self._store.boards.file_mark(name)

    def record(
        self, inspected: InspectedBoard, file: FileMark | None, message: OutboxMessage | None
    ) -> Board:
        """The board as stored. It has no id if it is still waiting."""
        entry = _Entry(self._with_image(inspected), inspected.golden_wh, file, message)
        stored = None if self._waiting else self._write(entry, _LOCK_SECONDS)
        if stored is None:
            self._only_in_memory |= not self._overflow.append(entry.to_bytes())
            self._hold(entry)
        return stored or entry.board

    def catch_up(self, last_chance: bool = False) -> None:
        """Store waiting verdicts in order, a few at a time, between two boards."""
        now = time.monotonic()
        if now < self._next_try and not last_chance:
            return
        deadline = now + (2 if last_chance else _CATCH_UP_SECONDS)
        while self._waiting and time.monotonic() < deadline:
            if not self._write(self._waiting[0], _RETRY_LOCK_SECONDS):
                return
            self._release_oldest()
            if not self._waiting:
                self._overflow.clear()
                self._only_in_memory, self._dropped = False, 0

    def _hold(self, entry: _Entry) -> None:
        if len(self._waiting) >= _MAX_WAITING:
            lost = self._waiting[0].board
            log.error("A record is lost: %r, %s", lost.serial or lost.source, lost.verdict)
            self._dropped += 1
            self._release_oldest()
        self._waiting.append(entry)
        if entry.file:
            self._marks[entry.file.name] = entry.file

    def _release_oldest(self) -> None:
        file = self._waiting.popleft().file
        if file and self._marks.get(file.name) is file:
            del self._marks[file.name]

    def _with_image(self, inspected: InspectedBoard) -> Board:
        board, picture = inspected.board, None
        with suppress(DataError):  # a file that cannot be decoded leaves no picture to keep
            picture = inspected.picture_file()
        if picture is not None:
            try:
                image = self._store.images.add(board.uid, picture)
            except OSError as error:
                self._image_fault = error.strerror or str(error)
            else:
                self._image_fault = ""
                return replace(board, image=image, image_hash=content_hash(picture))
        return replace(board, priority=None)

    def _write(self, entry: _Entry, lock_seconds: float) -> Board | None:
        try:
            return self._store.boards.add(
                entry.board,
                golden_wh=entry.golden_wh,
                file=entry.file,
                message=entry.message,
                lock_seconds=lock_seconds,
            )
        except sqlite3.Error as error:
            self._database_fault = str(error)
            self._remedy = _remedy(error)
            self._next_try = time.monotonic() + _RETRY_SECONDS
            return None


def _remedy(error: sqlite3.Error) -> str:
    if is_locked(error):
        return "Close the program that has station.db open"
    return "Restore a backup" if is_damage(error) else "Free some space"
