"""The audit trail: who changed what and when, with the value before and after."""

import json
import sqlite3
import time
from dataclasses import dataclass
from typing import Any, Literal

from service.database import LOCK_SECONDS, Database

Kind = Literal[
    "product", "good_boards", "active", "lot", "shadow", "model", "name", "proposal", "guide"
]

THE_STATION = "the station"
"""The author of a change that no person asked for."""


@dataclass(frozen=True)
class Change:
    """One entry. The id of a change to a product is that product's version from then on."""

    id: int
    time: float
    author: str
    kind: Kind
    subject: str
    """The product or the name that it is about; empty for the whole station."""
    before: Any
    after: Any


def record_change(
    connection: sqlite3.Connection, author: str, kind: Kind, subject: str, before: Any, after: Any
) -> int:
    """Called in the transaction that makes the change. Returns its id."""
    sql = "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?)"
    values = time.time(), author, kind, subject, json.dumps(before), json.dumps(after)
    return int(connection.execute(sql, values).lastrowid or 0)


class Changes:
    """The changes table."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self,
        author: str,
        kind: Kind,
        before: Any,
        after: Any,
        subject: str = "",
        lock_seconds: float = LOCK_SECONDS,
    ) -> int:
        """For a change that has no other row to write."""
        with self._database.write(lock_seconds=lock_seconds) as connection:
            return record_change(connection, author, kind, subject, before, after)

    def get(self, change_id: int) -> Change | None:
        """The change of this id, if there is one."""
        return next(iter(self._select("id = ?", change_id)), None)

    def first(self, kind: Kind, subject: str = "") -> Change | None:
        """The oldest change of this kind to this subject."""
        found = self._select("kind = ? AND subject = ? ORDER BY id LIMIT 1", kind, subject)
        return next(iter(found), None)

    def latest(self, kind: Kind, subject: str = "") -> Change | None:
        """The newest change of this kind to this subject."""
        found = self._select("kind = ? AND subject = ? ORDER BY id DESC LIMIT 1", kind, subject)
        return next(iter(found), None)

    def page(self, kind: str, subject: str, below: int, limit: int) -> list[Change]:
        """Newest first, with ids under `below`. An empty kind or subject lets all through."""
        where = "? IN ('', kind) AND ? IN ('', subject) AND id < ? AND kind != 'guide'"
        return self._select(f"{where} ORDER BY id DESC LIMIT ?", kind, subject, below, limit)

    def _select(self, where: str, *arguments: object) -> list[Change]:
        rows = self._database.read(f"SELECT * FROM changes WHERE {where}", arguments)
        return [
            Change(**dict(row) | {side: json.loads(row[side]) for side in ("before", "after")})
            for row in rows
        ]
