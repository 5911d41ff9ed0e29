"""Opens a station's store, and tells a lost database from a first start."""

import os
from contextlib import suppress
from pathlib import Path

from agent.store import Store
from fileio.atomic import write_atomically
from service.errors import ServiceError

MARKER = "has-database"
"""An empty file, which shows that the state folder has had a database."""


def open_store(state_dir: Path) -> Store:
    """Open the store. Only a state folder that has never had a database gets a new one."""
    refuse_lost_database(state_dir)
    store = Store(state_dir)
    if not (state_dir / MARKER).exists():
        with suppress(OSError):  # a full disk must not stop the start, and the next one tries again
            write_atomically(state_dir / MARKER, b"")
    return store


def refuse_lost_database(state_dir: Path) -> None:
    """Raise `ServiceError` if the database is gone. A new one would know none of the products."""
    database, marker = state_dir / "station.db", state_dir / MARKER
    # Unlike `Path.exists`, this does not raise for the doctor, who may not enter the folder.
    if os.path.lexists(marker) and not database.exists():
        raise ServiceError(
            f"{database}: the database is gone. Restore a backup, or delete {marker} "
            "to start with no records and no products; see docs/maintenance.md"
        )
