"""Stores verdicts. When the disk will not take them, they wait in memory and the line goes on."""

import sqlite3
import time
from collections import deque
from dataclasses import dataclass, replace

from agent.board import Board
from agent.examine import Examined
from agent.store import Store
from agent.store.boards import FileMark
from agent.store.images import content_hash
from agent.store.outbox import Message

_MAX_WAITING = 20_000
_RETRY_SECONDS = 2.0
_CATCH_UP_SECONDS = 0.05


@dataclass(frozen=True)
class _Entry:
    board: Board
    golden_wh: tuple[int, int] | None
    file: FileMark | None
    message: Message | None


class Recorder:
    """Used by the inspection loop alone, but for `problem`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: deque[_Entry] = deque(maxlen=_MAX_WAITING)
        self._next_try = 0.0
        self._image_fault = ""
        self._database_fault = ""

    def problem(self) -> str | None:
        if self._waiting:
            return (
                f"Verdicts cannot be stored ({self._database_fault}). Inspection goes on, with "
                f"{len(self._waiting):,} held in memory. Free some space, and do not restart."
            )
        if self._image_fault:
            return f"Images cannot be stored ({self._image_fault}). Inspection goes on."
        return None

    def record(self, examined: Examined, file: FileMark | None, message: Message | None) -> Board:
        """The board as stored. It has no id if it is still waiting."""
        entry = _Entry(self._with_image(examined), examined.golden_wh, file, message)
        stored = None if self._waiting else self._write(entry)
        if stored is None:
            self._waiting.append(entry)
        return stored or entry.board

    def catch_up(self, last_chance: bool = False) -> None:
        """Store waiting verdicts in order, a few at a time, between two boards."""
        now = time.monotonic()
        if now < self._next_try and not last_chance:
            return
        deadline = now + (2 if last_chance else _CATCH_UP_SECONDS)
        while self._waiting and time.monotonic() < deadline and self._write(self._waiting[0]):
            self._waiting.popleft()

    def _with_image(self, examined: Examined) -> Board:
        board, picture = examined.board, examined.picture
        if picture is not None:
            try:
                image = self._store.images.add(board.uid, picture)
            except OSError as error:
                self._image_fault = error.strerror or str(error)
            else:
                self._image_fault = ""
                return replace(board, image=image, image_hash=content_hash(picture))
        return replace(board, priority=None)

    def _write(self, entry: _Entry) -> Board | None:
        try:
            return self._store.boards.add(
                entry.board, golden_wh=entry.golden_wh, file=entry.file, message=entry.message
            )
        except sqlite3.Error as error:
            self._database_fault = str(error)
            self._next_try = time.monotonic() + _RETRY_SECONDS
            return None
