"""Reading a service's database from outside, without migrating or otherwise changing it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from service.database import refuse_emptied
from service.errors import ServiceError


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection to an existing database. SQLite's errors become `ServiceError`."""
    refuse_emptied(path)
    # Not read-only: such a connection cannot remove the side files that it makes.
    address = f"{path.absolute().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=30)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise ServiceError(f"{path}: {error}") from None


def check_integrity(connection: sqlite3.Connection) -> None:
    """Raise `sqlite3.DatabaseError` if SQLite's integrity check finds damage."""
    if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise sqlite3.DatabaseError("the database is damaged")
    if not connection.execute("PRAGMA user_version").fetchone()[0]:
        raise sqlite3.DatabaseError("the file has been emptied")


def snapshot(path: Path, copy: Path) -> None:
    """Copy a database as it is at one moment. In WAL mode, that holds up no writer."""
    copy.unlink(missing_ok=True)
    copy.touch(path.stat().st_mode & 0o777)
    with opened(path) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
        check_integrity(target)
