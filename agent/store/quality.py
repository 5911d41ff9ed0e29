"""Yield, defect counts and the model's error rates. An empty product name means all products."""

import sqlite3
from typing import Any

from agent.inspection.board import Board
from service.database import Database

SLOT_SECONDS = 300
HEAT_CALLS = 5000
HEAT_CELLS = 64

_SUMS = """total(passed) AS passed, total(failed) AS failed, total(errors) AS errors,
           total(first_passed) AS first_passed, total(first_failed) AS first_failed"""
_IN_PERIOD = "slot >= :since AND :product IN ('', product)"


def slot_of(time: float) -> int:
    """The start of the five-minute slot that a time falls in, in seconds since 1970."""
    return int(time // SLOT_SECONDS) * SLOT_SECONDS


def tally(connection: sqlite3.Connection, board: Board, first: bool) -> None:
    """`first` is false for a serial that has had a verdict before: a retest is no first pass."""
    passed, failed, error = (board.verdict == verdict for verdict in ("pass", "fail", "error"))
    slot = slot_of(board.time)
    connection.execute(
        """INSERT INTO board_tallies VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
               passed = passed + excluded.passed,
               failed = failed + excluded.failed,
               errors = errors + excluded.errors,
               first_passed = first_passed + excluded.first_passed,
               first_failed = first_failed + excluded.first_failed""",
        (slot, board.product, passed, failed, error, first and passed, first and failed),
    )
    for label in board.defects.labels:
        connection.execute("INSERT OR IGNORE INTO classes VALUES (?)", (label,))
        connection.execute(
            """INSERT INTO class_tallies VALUES (?, ?, ?, 1)
               ON CONFLICT DO UPDATE SET calls = calls + 1""",
            (label, slot, board.product),
        )


class Quality:
    """Queries over the running totals, which outlast the records that they count."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def totals(self, since: float = 0, product: str = "") -> dict[str, int]:
        """Boards by verdict, all of them and first passes alone."""
        sql = f"SELECT {_SUMS} FROM board_tallies WHERE {_IN_PERIOD}"
        return _counts(self._database.read(sql, {"since": slot_of(since), "product": product})[0])

    def over_time(self, since: float, step: int, product: str) -> list[dict[str, int]]:
        """As `totals`, for each `step` seconds that has any boards."""
        sql = f"""SELECT :since + (slot - :since) / :step * :step AS time, {_SUMS}
                  FROM board_tallies WHERE {_IN_PERIOD} GROUP BY 1 ORDER BY 1"""
        arguments = {"since": slot_of(since), "step": step, "product": product}
        return [_counts(row) for row in self._database.read(sql, arguments)]

    def classes(self) -> list[str]:
        """Every class that a model has called here."""
        return [row[0] for row in self._database.read("SELECT label FROM classes")]

    def pareto(self, since: float, product: str) -> list[dict[str, Any]]:
        """Calls by class, the most frequent first."""
        sql = f"""SELECT label, (SELECT sum(calls) FROM class_tallies
                                 WHERE label = classes.label AND {_IN_PERIOD}) AS calls
                  FROM classes ORDER BY calls DESC"""
        rows = self._database.read(sql, {"since": slot_of(since), "product": product})
        return [dict(row) for row in rows if row["calls"]]

    def heat(self, since: float, product: str, label: str) -> list[dict[str, int]]:
        """Where one product's newest HEAT_CALLS calls lie, on a square grid of HEAT_CELLS."""
        sql = f"""SELECT min(CAST(x * {HEAT_CELLS} AS INTEGER), {HEAT_CELLS - 1}) AS x,
                         min(CAST(y * {HEAT_CELLS} AS INTEGER), {HEAT_CELLS - 1}) AS y,
                         count(*) AS calls
                  FROM (SELECT x, y FROM calls INDEXED BY calls_by_product
                        WHERE product = ? AND time >= ? AND ? IN ('', label)
                        ORDER BY time DESC LIMIT {HEAT_CALLS})
                  GROUP BY 1, 2"""
        return [dict(row) for row in self._database.read(sql, (product, slot_of(since), label))]

    def by_model(self, since: float, product: str) -> list[dict[str, Any]]:
        """Escapes count sampled passes only: other passes are reviewed for looking doubtful."""
        sql = """SELECT model, min(time) AS first_board, count(*) AS reviewed,
                        sum(verdict = 'fail') AS rejects,
                        sum(verdict = 'fail' AND NOT defective) AS false_rejects,
                        sum(calls) AS calls, sum(false_calls) AS false_calls, sum(missed) AS missed,
                        sum(sampled) AS sampled, sum(sampled AND defective) AS escapes
                 FROM reviews WHERE time >= ? AND ? IN ('', product)
                 GROUP BY model ORDER BY first_board DESC LIMIT 50"""
        return [dict(row) for row in self._database.read(sql, (slot_of(since), product))]


def _counts(row: sqlite3.Row) -> dict[str, int]:
    return {name: int(value) for name, value in dict(row).items()}
