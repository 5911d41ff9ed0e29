"""Messages for the plant's broker, kept until it has acknowledged them."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from service.database import Database

MAX_MESSAGES = 200_000
_LOCK_SECONDS = 0.2
"""The sender must get back to its connection, and tries again later."""


@dataclass(frozen=True)
class OutboxMessage:
    """One MQTT message. The payload is JSON."""

    topic: str
    payload: str


def enqueue(connection: sqlite3.Connection, message: OutboxMessage) -> None:
    """Add a message, in the transaction that stores what it tells of.

    The oldest give way, so that a broker that never returns cannot fill the disk.
    """
    sql = "INSERT INTO outbox (topic, payload) VALUES (?, ?)"
    number = connection.execute(sql, (message.topic, message.payload)).lastrowid
    connection.execute("DELETE FROM outbox WHERE id <= ? - ?", (number, MAX_MESSAGES))


class Outbox:
    """The reading end of the outbox table; `enqueue` writes to it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self) -> int:
        """The number of messages that wait."""
        return int(self._database.value("SELECT count(*) FROM outbox"))

    def oldest(self) -> int:
        """The id of the first message that waits, or 0."""
        return int(self._database.value("SELECT min(id) FROM outbox") or 0)

    def newest(self) -> int:
        """The id of the last message that waits, or 0."""
        return int(self._database.value("SELECT max(id) FROM outbox") or 0)

    def is_full(self) -> bool:
        """Whether the next message will push out the oldest."""
        sql = "SELECT (SELECT max(id) FROM outbox) - (SELECT min(id) FROM outbox) + 1"
        return bool((self._database.value(sql) or 0) >= MAX_MESSAGES)

    def after(
        self, message_id: int, limit: int, except_topics: Collection[str] = ()
    ) -> Sequence[tuple[int, OutboxMessage]]:
        """The next messages with their ids, oldest first."""
        marks = ", ".join("?" * len(except_topics))
        sql = f"SELECT * FROM outbox WHERE id > ? AND topic NOT IN ({marks}) ORDER BY id LIMIT ?"
        rows = self._database.read(sql, (message_id, *except_topics, limit))
        return [(row["id"], OutboxMessage(row["topic"], row["payload"])) for row in rows]

    def remove(self, message_ids: Iterable[int]) -> None:
        """Drop messages that have been delivered."""
        with self._database.write(durable=False, lock_seconds=_LOCK_SECONDS) as connection:
            connection.executemany("DELETE FROM outbox WHERE id = ?", zip(message_ids))
