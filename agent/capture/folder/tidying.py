"""Deletes inspected files and keeps their marks, on a thread that may wait for the disk."""

import os
import sqlite3
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from agent.board import Board
from agent.capture.folder.listing import stamp_of
from agent.error_boundary import ErrorBoundary
from agent.store import Store
from agent.store.boards import FileMark
from agent.store.images import content_hash
from fileio.background_loop import BackgroundLoop

_MAX_UNSTORED = 20_000


class FolderTidier(BackgroundLoop):
    """Deletes inspected files and updates their marks. Any thread may queue the work."""

    def __init__(self, folder: Path, store: Store, table: str = "") -> None:
        super().__init__("folder-tidying", self._tidy)
        # No path inside a folder starts with a slash, so the marks of several folders stay apart.
        self._prefix = f"/{table}/" if table else ""
        self.deleted_names: deque[str] = deque()
        """For the folder's thread to take."""
        self._folder = folder
        self._boards, self._images = store.boards, store.images
        self._tasks: deque[Callable[[], None]] = deque()
        self._unstored: deque[tuple[FileMark, Sequence[Board]]] = deque(maxlen=_MAX_UNSTORED)
        self._deleted: set[FileMark] = set()
        """Files that are gone, while the database may still have their marks."""
        self._fault: str | None = None
        self._tidying = ErrorBoundary("Tidying the folder")

    def problem(self) -> str | None:
        return self._tidying.problem or self._fault

    def key_of(self, name: str) -> bytes:
        """The name under which a file's mark is stored."""
        return os.fsencode(self._prefix + name)

    def _name_of(self, key: bytes) -> str:
        return os.fsdecode(key).removeprefix(self._prefix)

    def was_deleted(self, mark: FileMark) -> bool:
        """Whether this file was deleted here, so that the next of its name is a new board."""
        return mark in self._deleted

    def delete(self, mark: FileMark, records: Sequence[Board]) -> None:
        """Delete a file once each of its records is stored with its picture."""
        if records and all(board.image for board in records):
            self._unstored.append((mark, records))
            self.wake()

    def delete_if_copied(self, mark: FileMark) -> None:
        """Delete a file whose picture is stored, where a crash prevented that before."""
        self._queue(partial(self._delete_if_copied, mark))

    def update_mark(self, mark: FileMark) -> None:
        """Store the new mark of a file that was touched, but whose content has its verdict."""
        self._queue(partial(self._boards.mark_file, mark))

    def pass_over(self, name: str, stamp: str) -> None:
        """Mark a file that needs no verdict, so that a later run gives it none either."""
        mark = FileMark(self.key_of(name), stamp, content_hash(b""))

        def store() -> None:
            if self._boards.file_mark(mark.name) != mark:
                self._boards.mark_file(mark)

        self._queue(store)

    def forget_old_files(self, is_present: Callable[[str], bool]) -> None:
        """Drop the marks of files that are gone, and whose verdicts have aged out."""

        def is_needed(key: bytes) -> bool:
            name = self._name_of(key)
            is_ours = self.key_of(name) == key and not name.startswith("/")
            return is_present(name) or not is_ours

        self._queue(partial(self._boards.forget_old_files, is_needed))

    def _queue(self, task: Callable[[], None]) -> None:
        self._tasks.append(task)
        self.wake()

    def _tidy(self) -> None:
        with self._tidying:
            self.catch_up()

    def catch_up(self) -> None:
        """Do what is queued. The thread calls this."""
        with suppress(sqlite3.Error):  # the disk alarm tells of this, and the rest is tried again
            while self._unstored:
                mark, records = self._unstored[0]
                if not all(board.id or self._boards.stored_as(board) for board in records):
                    break
                self._unstored.popleft()
                self._delete(mark, *(str(board.image) for board in records))
            while self._tasks:
                self._tasks.popleft()()
            for mark in list(self._deleted):
                self._boards.forget_file(mark)
                self._deleted.remove(mark)

    def _delete_if_copied(self, mark: FileMark) -> None:
        copy = self._boards.image_of_file(mark.name)
        if copy and self._images.holds(copy, mark.hash):
            self._delete(mark, copy)

    def _delete(self, mark: FileMark, *copies: str) -> None:
        path = self._folder / self._name_of(mark.name)
        try:
            for copy in copies:
                self._images.secure(copy)
            with suppress(FileNotFoundError):
                if stamp_of(path.stat()) == mark.stamp:
                    self._deleted.add(mark)
                    path.unlink()
                    self.deleted_names.append(self._name_of(mark.name))
            self._fault = None
        except OSError as error:
            self._deleted.discard(mark)
            self._fault = f"Inspected files cannot be deleted: {error.strerror}."
