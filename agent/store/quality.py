"""Yield, defect counts and the model's error rates. An empty product name means all products."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from typing import Any

from agent.board import Board
from agent.store.lots import is_of_lot
from agent.store.names import Names
from service.database import Database

SLOT_SECONDS = 300
HEAT_CALLS = 5000
HEAT_CELLS = 64
_RANKED = 30

_SUMS = """total(passed) AS passed, total(failed) AS failed, total(errors) AS errors,
           total(first_passed) AS first_passed, total(first_failed) AS first_failed,
           total(skipped) AS skipped"""
_IN_PERIOD = "slot >= :since AND :product IN ('', product)"
_OF_LOT = f"boards INDEXED BY boards_by_lot WHERE {is_of_lot(':lot')}"
_IN_LOT = f"(:lot = '' OR board_id IN (SELECT id FROM {_OF_LOT}))"
# A lot is small enough to be counted from its records, so it has no running totals.
_LOT_TALLIES = f"""(SELECT CAST(time AS INTEGER) AS slot, product, verdict = 'pass' AS passed,
                           verdict = 'fail' AS failed, verdict = 'error' AS errors,
                           verdict = 'pass' AND NOT retest AS first_passed,
                           verdict = 'fail' AND NOT retest AS first_failed,
                           verdict = 'skipped' AS skipped
                    FROM {_OF_LOT} AND part_of IS NULL)"""


def slot_of(time: float) -> int:
    """The start of the five-minute slot that a time falls in, in seconds since 1970."""
    return int(time // SLOT_SECONDS) * SLOT_SECONDS


def tally(connection: sqlite3.Connection, board: Board) -> None:
    """Add a board to the running totals.

    A retest is not counted as a first pass, and a board counts once however many views it has.
    """
    verdicts = ("pass", "fail", "error", "skipped")
    passed, failed, error, skipped = (board.verdict == verdict for verdict in verdicts)
    slot, first = slot_of(board.time), not board.retest
    if not board.part_of:
        connection.execute(
            """INSERT INTO board_tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                   passed = passed + excluded.passed,
                   failed = failed + excluded.failed,
                   errors = errors + excluded.errors,
                   first_passed = first_passed + excluded.first_passed,
                   first_failed = first_failed + excluded.first_failed,
                   skipped = skipped + excluded.skipped""",
            (
                slot,
                board.product,
                passed,
                failed,
                error,
                first and passed,
                first and failed,
                skipped,
            ),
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

    def __init__(self, database: Database, names: Names) -> None:
        self._database = database
        self._names = names

    def totals(self, since: float = 0, product: str = "", lot: str = "") -> dict[str, int]:
        """Boards by verdict, all of them and first passes alone."""
        sql = f"SELECT {_SUMS} FROM {_tallies(lot)} WHERE {_IN_PERIOD}"
        return _counts(self._read(sql, since, product, lot)[0])

    def over_time(
        self, since: float, step: int, product: str, lot: str = ""
    ) -> list[dict[str, int]]:
        """As `totals`, for each `step` seconds that has any boards."""
        sql = f"""SELECT :since + (slot - :since) / :step * :step AS time, {_SUMS}
                  FROM {_tallies(lot)} WHERE {_IN_PERIOD} GROUP BY 1 ORDER BY 1"""
        return [_counts(row) for row in self._read(sql, since, product, lot, step=step)]

    def span_of(self, lot: str) -> tuple[float, float] | None:
        """The times of a lot's first and last board, if it has any."""
        sql = f"SELECT min(time), max(time) FROM {_OF_LOT}"
        first, last = self._database.read(sql, {"lot": lot})[0]
        return None if first is None else (first, last)

    def classes(self) -> list[str]:
        """Every class that a model has called here."""
        return [row[0] for row in self._database.read("SELECT label FROM classes")]

    def pareto(self, since: float, product: str, lot: str = "") -> list[dict[str, Any]]:
        """Calls by class, the most frequent first."""
        sql = f"""SELECT label, (SELECT sum(calls) FROM class_tallies
                                 WHERE label = classes.label AND {_IN_PERIOD}) FROM classes"""
        if lot:
            sql = f"""SELECT label, count(*) FROM calls INDEXED BY calls_by_board
                      WHERE board_id IN (SELECT id FROM {_OF_LOT}) AND :product IN ('', product)
                      GROUP BY label"""
        return self._by_name(self._read(sql, since, product, lot), "calls")

    def labelled(self, since: float, product: str, lot: str = "") -> list[dict[str, Any]]:
        """The defects in technicians' labels by name, the most frequent first."""
        sql = f"""SELECT label, count(*) FROM labelled_boxes CROSS JOIN boards ON id = board_id
                 WHERE time >= :since AND :product IN ('', product) AND {_IN_LOT}
                 GROUP BY label"""
        return self._by_name(self._read(sql, since, product, lot), "defects")

    def designators(self, since: float, product: str, lot: str = "") -> list[dict[str, Any]]:
        """The parts that most calls lie nearest to."""
        sql = f"""SELECT product, designator, count(*) AS calls
                  FROM calls INDEXED BY calls_by_designator
                  WHERE designator IS NOT NULL AND time >= :since AND :product IN ('', product)
                  AND {_IN_LOT} GROUP BY 1, 2 ORDER BY 3 DESC, 2 LIMIT {_RANKED}"""
        return [dict(row) for row in self._read(sql, since, product, lot)]

    def heat(
        self, since: float, product: str, label: str, recipe: str = "", lot: str = ""
    ) -> list[dict[str, int]]:
        """Where one view's newest HEAT_CALLS calls lie, on a square grid of HEAT_CELLS."""
        spellings = {f"name{n}": one for n, one in enumerate(self._names.spellings(label))}
        named = f"AND label IN (:{', :'.join(spellings)})" if label else ""
        sql = f"""SELECT min(CAST(x * {HEAT_CELLS} AS INTEGER), {HEAT_CELLS - 1}) AS x,
                         min(CAST(y * {HEAT_CELLS} AS INTEGER), {HEAT_CELLS - 1}) AS y,
                         count(*) AS calls
                  FROM (SELECT x, y FROM calls INDEXED BY calls_by_product
                        WHERE product = :product AND time >= :since {named}
                        AND recipe = :recipe AND {_IN_LOT}
                        ORDER BY time DESC LIMIT {HEAT_CALLS})
                  GROUP BY 1, 2"""
        return list(map(dict, self._read(sql, since, product, lot, recipe=recipe, **spellings)))

    def by_model(self, since: float, product: str, lot: str = "") -> list[dict[str, Any]]:
        """Each model's mistakes on the boards that technicians have reviewed.

        Escapes count sampled passes only, as other passes are reviewed for looking doubtful.
        """
        sql = f"""SELECT model, min(time) AS first_board, count(*) AS reviewed,
                        sum(verdict = 'fail') AS rejects,
                        sum(verdict = 'fail' AND NOT defective) AS false_rejects,
                        sum(calls) AS calls, sum(false_calls) AS false_calls, sum(missed) AS missed,
                        sum(sampled) AS sampled, sum(sampled AND defective) AS escapes
                 FROM reviews WHERE time >= :since AND :product IN ('', product) AND {_IN_LOT}
                 GROUP BY model ORDER BY first_board DESC LIMIT 50"""
        return [dict(row) for row in self._read(sql, since, product, lot)]

    def _read(
        self, sql: str, since: float, product: str, lot: str, **more: object
    ) -> list[sqlite3.Row]:
        scope = {"since": slot_of(since), "product": product, "lot": lot}
        return self._database.read(sql, scope | more)

    def _by_name(self, rows: Iterable[sqlite3.Row], what: str) -> list[dict[str, Any]]:
        counts = Counter[str]()
        for label, count in rows:
            counts[self._names.current(label)] += count or 0
        return [{"label": label, what: count} for label, count in counts.most_common() if count]


def _tallies(lot: str) -> str:
    return _LOT_TALLIES if lot else "board_tallies"


def _counts(row: sqlite3.Row) -> dict[str, int]:
    return {name: int(value) for name, value in dict(row).items()}
