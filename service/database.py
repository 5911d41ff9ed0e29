"""A SQLite file in WAL mode, with a schema version and numbered migrations."""

import fcntl
import os
import sqlite3
import threading
import time
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from fileio.atomic import write_atomically
from service.errors import ServiceError

Arguments = Sequence[Any] | Mapping[str, Any]

LOCK_SECONDS = 10.0
_CHECK_SECONDS = 3.0
_SMALLEST_BYTES = 512  # one page of the smallest size


def is_damage(error: sqlite3.Error) -> bool:
    """Whether an error means that the file is corrupt, rather than busy or full."""
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_locked(error: sqlite3.Error) -> bool:
    """Whether another writer held the database for longer than this one would wait."""
    return _code(error) == sqlite3.SQLITE_BUSY or isinstance(error, _Locked)


class _Locked(sqlite3.OperationalError):
    """Another thread of this process holds the write lock, and may be waiting for a process."""


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class Database:
    """A service's SQLite database. Threads may share it, and a second process may open it."""

    def __init__(self, path: Path, migrations: Sequence[str], mode: int = 0o640) -> None:
        self.path = path
        self._readers: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        self._writing = threading.Lock()
        try:
            if not path.exists():
                _create(path, migrations, mode)
            refuse_emptied(path)
            self._writer = self._connect()
            if not self._writer.execute("PRAGMA user_version").fetchone()[0]:
                raise _refusal(path, "the file has been emptied", damaged=True)
            self._writer.execute("PRAGMA journal_mode = WAL")
            self._writer.execute("PRAGMA journal_size_limit = 16000000")
            self._migrate(migrations)
        except sqlite3.Error as error:
            raise _refusal(self.path, error, is_damage(error)) from None

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Wrap a service's first reads in this, so that it refuses to start on a damaged file.

        The search for damage is cut short in a large file, because the line is waiting.
        """
        try:
            if self._finds_damage():
                raise _refusal(self.path, "it is damaged", damaged=True)
            yield
        except sqlite3.Error as error:
            raise _refusal(self.path, error, is_damage(error)) from None

    def _finds_damage(self) -> bool:
        with closing(self._connect()) as connection:
            timer = threading.Timer(_CHECK_SECONDS, connection.interrupt)
            timer.start()
            try:
                return bool(connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok")
            except sqlite3.Error as error:
                if _code(error) != sqlite3.SQLITE_INTERRUPT:
                    raise
                return False
            finally:
                timer.cancel()
                timer.join()

    def read(self, sql: str, arguments: Arguments = ()) -> list[sqlite3.Row]:
        """All rows of a query. It does not wait for a writer."""
        try:
            connection = self._readers.get_nowait()
        except Empty:
            connection = self._connect()
        try:
            return connection.execute(sql, arguments).fetchall()
        finally:
            self._readers.put(connection)

    def value(self, sql: str, arguments: Arguments = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.read(sql, arguments)
        return rows[0][0] if rows else None

    def stream(self, sql: str, arguments: Arguments = ()) -> Iterator[sqlite3.Row]:
        """Yield a query's rows one by one, for results too large to hold in memory."""
        with closing(self._connect()) as connection:
            yield from connection.execute(sql, arguments)

    @contextmanager
    def write(
        self, durable: bool = True, lock_seconds: float = LOCK_SECONDS
    ) -> Iterator[sqlite3.Connection]:
        """One transaction. Unless `durable`, it survives a crash but maybe not a power cut."""
        deadline = time.monotonic() + lock_seconds
        if not self._writing.acquire(timeout=lock_seconds):
            raise _Locked("database is locked")
        try:
            milliseconds = max(0, round(1000 * (deadline - time.monotonic())))
            self._writer.execute(f"PRAGMA busy_timeout = {milliseconds}")
            self._writer.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._writer.execute("BEGIN IMMEDIATE")
            try:
                yield self._writer
                self._writer.commit()
            except BaseException:
                self._writer.rollback()
                raise
        finally:
            self._writing.release()

    def close(self) -> None:
        """Close every connection."""
        while not self._readers.empty():
            self._readers.get().close()
        with self._writing:
            self._writer.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA foreign_keys = ON")
        _add_functions(connection)
        return connection

    def _migrate(self, migrations: Sequence[str]) -> None:
        if self.value("PRAGMA user_version") == len(migrations):
            return
        with self.write() as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > len(migrations):
                raise ServiceError(
                    f"{self.path}: a newer fedaoi wrote this database (schema {version}; "
                    f"this version knows {len(migrations)}). Upgrade fedaoi"
                )
            _apply(connection, migrations, version)


def refuse_emptied(path: Path) -> None:
    """Raise `ServiceError` for a file that SQLite would take for a new database.

    Call it before connecting, because SQLite deletes the write-ahead log of such a file.
    """
    if path.stat().st_size < _SMALLEST_BYTES:
        raise _refusal(path, "the file has been emptied", damaged=True)


def _refusal(path: Path, cause: object, damaged: bool) -> ServiceError:
    remedy = ". Restore a backup; see docs/maintenance.md" if damaged else ""
    return ServiceError(f"{path}: the database cannot be opened: {cause}{remedy}")


def _create(path: Path, migrations: Sequence[str], mode: int) -> None:
    """The file appears with its schema or not at all, so one without a schema is damaged."""
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # a command may be creating it at the same moment
        if path.exists():
            return
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
            _add_functions(connection)
            _apply(connection, migrations, 0)
            content = connection.serialize()
        # SQLite would replay the log that a deleted database of this name has left.
        for suffix in ("-wal", "-shm"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        write_atomically(path, content, mode)  # SQLite gives its side files the same mode
    finally:
        os.close(folder)


def _add_functions(connection: sqlite3.Connection) -> None:
    """Add `fold_case`, since SQLite knows the case of A to Z only.

    No index or column may be defined by it, because other programs could not then write the file.
    """
    connection.create_function("fold_case", 1, _fold_case, deterministic=True)


def _fold_case(text: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def _apply(connection: sqlite3.Connection, migrations: Sequence[str], version: int) -> None:
    for script in migrations[version:]:
        for statement in _statements(script):
            connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {len(migrations)}")


def _statements(script: str) -> Iterator[str]:
    # executescript would commit first, and a failed migration must leave nothing behind.
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
