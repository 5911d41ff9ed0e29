"""Boards that did not pass, until somebody has acknowledged them."""

import sqlite3
import time

from agent.board import Board
from agent.store.boards import board_from_row
from service.database import Database


def acknowledge_range(
    connection: sqlite3.Connection, first: int, last: int, name: str, at: float
) -> None:
    """Acknowledge the open alerts of boards `first` to `last`, inside a transaction."""
    connection.execute(
        """UPDATE alerts SET acknowledged_by = ?, acknowledged_at = ?
           WHERE board_id BETWEEN ? AND ? AND acknowledged_by IS NULL""",
        (name, at, first, last),
    )


def reopen_alert(connection: sqlite3.Connection, board_id: int, acknowledged_at: float) -> None:
    """Take back the acknowledgement of that moment, and leave any other."""
    connection.execute(
        """UPDATE alerts SET acknowledged_by = NULL, acknowledged_at = NULL
           WHERE board_id = ? AND acknowledged_at = ?""",
        (board_id, acknowledged_at),
    )


class Alerts:
    """The alerts table."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self) -> int:
        """The number of alerts that are not acknowledged."""
        return int(
            self._database.value("SELECT count(*) FROM alerts WHERE acknowledged_by IS NULL")
        )

    def newest(self, limit: int) -> list[Board]:
        """Boards whose alerts are not acknowledged, newest first."""
        sql = """SELECT boards.* FROM alerts CROSS JOIN boards ON boards.id = board_id
                 WHERE acknowledged_by IS NULL ORDER BY board_id DESC LIMIT ?"""
        return [board_from_row(row) for row in self._database.read(sql, (limit,))]

    def acknowledge(self, board_id: int, name: str, and_earlier: bool = False) -> None:
        """Record that `name` has seen this board's alert."""
        with self._database.write() as connection:
            first = 0 if and_earlier else board_id
            acknowledge_range(connection, first, board_id, name, time.time())

    def acknowledgement(self, board_id: int) -> dict[str, object] | None:
        """Who acknowledged this board's alert and when, if anybody has."""
        sql = """SELECT acknowledged_by AS name, acknowledged_at AS time FROM alerts
                 WHERE board_id = ? AND acknowledged_by IS NOT NULL"""
        rows = self._database.read(sql, (board_id,))
        return dict(rows[0]) if rows else None
