"""Messages for the plant's broker, kept until it has acknowledged them."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from service.database import Database

MAX_MESSAGES = 200_000


@dataclass(frozen=True)
class Message:
    """One MQTT message. The payload is JSON."""

    topic: str
    payload: str


def enqueue(connection: sqlite3.Connection, message: Message) -> None:
    """Called in the transaction that stores what the message tells of.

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

    def is_full(self) -> bool:
        """Whether the next message will push out the oldest."""
        # Messages leave from the front alone, so the two ends tell without counting.
        sql = "SELECT (SELECT max(id) FROM outbox) - (SELECT min(id) FROM outbox) + 1"
        return bool((self._database.value(sql) or 0) >= MAX_MESSAGES)

    def after(self, message_id: int, limit: int) -> Sequence[tuple[int, Message]]:
        """The next messages with their ids, oldest first."""
        sql = "SELECT * FROM outbox WHERE id > ? ORDER BY id LIMIT ?"
        rows = self._database.read(sql, (message_id, limit))
        return [(row["id"], Message(row["topic"], row["payload"])) for row in rows]

    def remove_through(self, message_id: int) -> None:
        """Drop this message and all before it."""
        with self._database.write(durable=False) as connection:
            connection.execute("DELETE FROM outbox WHERE id <= ?", (message_id,))
