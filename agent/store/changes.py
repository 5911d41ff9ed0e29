"""The audit trail: who changed what and when, with the value before and after."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from service.database import LOCK_SECONDS, Database

Kind = Literal[
    "product",
    "good_boards",
    "active",
    "lot",
    "shadow",
    "model",
    "name",
    "proposal",
    "guide",
    "classifier",
    "proof",
    "model_proof",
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


class PlannedChange(NamedTuple):
    """A change that has not been made yet."""

    kind: Kind
    subject: str
    before: Any
    after: Any


def record_change(
    connection: sqlite3.Connection, author: str, kind: Kind, subject: str, before: Any, after: Any
) -> int:
    """Record a change, in the transaction that makes it. Returns its id."""
    sql = "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)"
    values = time.time(), author, kind, subject, json.dumps(before), json.dumps(after)
    return int(connection.execute(sql, values).lastrowid or 0)


@contextmanager
def one_batch(connection: sqlite3.Connection) -> Iterator[None]:
    """Mark the changes that are recorded inside as made together."""
    (first,) = connection.execute("SELECT ifnull(max(id), 0) + 1 FROM changes").fetchone()
    yield
    connection.execute("UPDATE changes SET batch = :first WHERE id >= :first", {"first": first})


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
        """Record a change that has no other row to write."""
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

    def made_with(self, change: Change) -> list[Change]:
        """This change and those that were made together with it, oldest first."""
        where = "id = ? OR batch = (SELECT batch FROM changes WHERE id = ?) ORDER BY id"
        return self._select(where, change.id, change.id)

    def views_at(self, product: str, change_id: int) -> list[Change]:
        """The latest change to each further view that a product had just after this change."""
        where = """json_extract(after, '$.view_of') = ? AND id IN (
                   SELECT max(id) FROM changes WHERE kind = 'product' AND id <= ?
                   GROUP BY subject)"""
        return self._select(where, product, change_id)

    def last_view_name(self, product: str) -> str:
        """What a product's own view was last called. It is empty if it never had a name."""
        where = """kind = 'product' AND subject = ? AND json_extract(after, '$.view') != ''
                   ORDER BY id DESC LIMIT 1"""
        return next((one.after["view"] for one in self._select(where, product)), "")

    def page(self, kind: str, subject: str, below: int, limit: int) -> list[Change]:
        """The changes with ids under `below`, newest first. An empty filter lets all through."""
        where = "? IN ('', kind) AND ? IN ('', subject) AND id < ? AND kind != 'guide'"
        return self._select(f"{where} ORDER BY id DESC LIMIT ?", kind, subject, below, limit)

    def _select(self, where: str, *arguments: object) -> list[Change]:
        sql = f"SELECT id, time, author, kind, subject, before, after FROM changes WHERE {where}"
        rows = self._database.read(sql, arguments)
        return [
            Change(**dict(row) | {side: json.loads(row[side]) for side in ("before", "after")})
            for row in rows
        ]
