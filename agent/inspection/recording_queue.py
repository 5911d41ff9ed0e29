"""The thread that stores verdicts, so that a slow, locked or hung disk delays no board."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from agent.board import Board
from agent.error_boundary import ErrorBoundary
from agent.inspection.recorder import Recorder
from agent.inspection.view_result import InspectedBoard
from agent.store.boards import FileMark
from agent.store.outbox import OutboxMessage

MAX_PICTURE_BYTES = 200_000_000
SLOW_SECONDS = 5.0
_IDLE_SECONDS = 0.1
_DRAIN_SECONDS = 4.0


@dataclass(frozen=True)
class _Item:
    inspected: InspectedBoard
    file: FileMark | None
    message: OutboxMessage | None
    then: Callable[[Board], None]
    queued: float = field(default_factory=time.monotonic)


class RecordingQueue:
    """Stores verdicts in order. Behind a hung disk they wait, beyond a limit without pictures."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._items: deque[_Item] = deque()
        self._marks: dict[bytes, FileMark] = {}
        self._picture_bytes = 0
        self._changed = threading.Condition()
        self._stopping = False
        self._storing = ErrorBoundary("Storing a verdict")
        self._upkeep = ErrorBoundary("Storing the verdicts that wait")
        self._thread = threading.Thread(target=self._run, name="recording", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """End the thread. What waits is stored first, if the disk allows."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(_DRAIN_SECONDS)

    def put(
        self,
        inspected: InspectedBoard,
        file: FileMark | None,
        message: OutboxMessage | None,
        then: Callable[[Board], None],
    ) -> None:
        """Queue a verdict. `then` gets the board as stored, with no id if it had to wait."""
        with self._changed:
            if self._picture_bytes >= MAX_PICTURE_BYTES:
                inspected = replace(inspected, picture=None)
            self._picture_bytes += inspected.held_bytes
            if file:
                self._marks[file.name] = file
            self._items.append(_Item(inspected, file, message, then))
            self._changed.notify()

    def file_mark(self, name: bytes) -> FileMark | None:
        """How a watched file was when last inspected, counting verdicts that are not stored yet."""
        return self._marks.get(name) or self._recorder.file_mark(name)

    def problem(self) -> str | None:
        """An alarm's text, while verdicts or images are not being stored."""
        with self._changed:
            waiting = len(self._items)
            late = waiting and time.monotonic() - self._items[0].queued > SLOW_SECONDS
        if late:
            return (
                f"The disk does not keep up. The PLC is still answered, with {waiting:,} verdicts "
                "waiting in memory. A restart now would lose them."
            )
        return self._storing.problem or self._upkeep.problem or self._recorder.problem()

    def _run(self) -> None:
        while self._items or not self._stopping:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._stopping, _IDLE_SECONDS)
            if self._items:
                self._store_oldest()
            with self._upkeep:
                self._recorder.catch_up()
        with self._upkeep:
            self._recorder.catch_up(last_chance=True)

    def _store_oldest(self) -> None:
        item = self._items[0]
        board = item.inspected.board
        with self._storing:
            board = self._recorder.record(item.inspected, item.file, item.message)
        with self._changed:
            self._items.popleft()
            self._picture_bytes -= item.inspected.held_bytes
            if item.file and self._marks.get(item.file.name) is item.file:
                del self._marks[item.file.name]
        item.then(board)
