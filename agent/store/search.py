"""The SQL that finds boards. Each search names its index, so that its cost is foreseeable."""

import json
from dataclasses import dataclass
from typing import Any

from service.database import Database

Condition = tuple[str, Any]

JUDGED_AS = "iif(boards.recipe = '', boards.product, boards.recipe)"
"""`Board.judged_as`, in SQL."""
_LAST_CHARACTER = "\U0010ffff"
FEW = 5000
"""So many boards can be fetched and sorted in a moment."""
_SKIMMED = 250_000
"""So many entries of an index can be read in a moment."""
_CALLED = """verdict = 'fail' AND EXISTS (SELECT 1 FROM calls INDEXED BY calls_by_board
                                        WHERE board_id = boards.id AND label = ?)"""
_NAMED = """boards.id IN (WITH wanted AS (SELECT value FROM json_each(?))
                          SELECT board_id FROM calls WHERE label IN wanted UNION
                          SELECT board_id FROM labelled_boxes WHERE label IN wanted)"""


@dataclass(frozen=True)
class Search:
    """Filters on boards. One that is empty lets every board through."""

    serial: str = ""
    """The start of a serial, in any case; or of the file name, for boards that have none."""
    verdict: str = ""
    product: str = ""
    label: str = ""
    since: float | None = None
    until: float | None = None
    lot: str = ""
    recipe: str = ""
    """With `product`, asks for the pictures of one view, whether or not they hold the verdict."""
    spellings: tuple[str, ...] = ()
    """In place of `label`, for a name that was made up or changed here. Labels match it too."""


def query(
    database: Database, search: Search, columns: str = "", join: str = ""
) -> tuple[str, list[Any]]:
    """A search walks one index in its own order, or sorts a few boards."""
    conditions: list[Condition] = []
    timed, order = "boards", "ORDER BY boards.time DESC"
    if search.serial:
        order = "ORDER BY name DESC, boards.time DESC"
        tables, conditions = _by_serial(database, search)
    elif search.spellings:
        tables = "boards NOT INDEXED"
    elif search.lot:
        tables = "boards INDEXED BY boards_by_lot"
        conditions += _given((_CALLED, search.label or None))
    elif search.label:
        tables = "calls INDEXED BY calls_by_label CROSS JOIN boards ON boards.id = calls.board_id"
        timed, order = "calls", "ORDER BY calls.time DESC"
        first_call = """calls.rowid = (SELECT min(rowid) FROM calls AS twin
            INDEXED BY calls_by_board WHERE twin.board_id = calls.board_id AND twin.label = ?)"""
        conditions += [("calls.label = ?", search.label), (first_call, search.label)]
        # Only failed boards have calls, so any other verdict is answered without a scan.
        conditions += [("? IN ('', 'fail')", search.verdict)]
    elif search.product:
        tables = "boards INDEXED BY boards_by_product"
    else:
        tables = f"boards INDEXED BY boards_by_{'verdict' if search.verdict else 'time'}"
    conditions += _given(
        ("verdict = ?", search.verdict or None),
        (f"{timed}.product = ?", search.product or None),
        (f"{timed}.time >= ?", search.since),
        (f"{timed}.time < ?", search.until),
        ("lot = ?", search.lot or None),
        (f"{JUDGED_AS} = ?", search.recipe or None),
        (_NAMED, json.dumps(search.spellings) if search.spellings else None),
    )
    where, arguments = _where(conditions)
    if search.lot:
        where += " AND lot != ''"  # spelt out, or SQLite does not take the partial index
    if not (search.recipe or search.label or search.spellings):
        where += " AND part_of IS NULL"
    return f"SELECT boards.*{columns} FROM {tables} {join} WHERE {where} {order}", arguments


def _by_serial(database: Database, search: Search) -> tuple[str, list[Condition]]:
    """The start of a serial may fit every board, so the other filters shorten the walk."""
    by_name = "boards INDEXED BY boards_by_name"
    first, last = ("name >= ?", search.serial), ("name < ?", search.serial + _LAST_CHARACTER)
    called = _given((_CALLED, search.label or None))
    if _at_most(database, FEW, by_name, [first, last]):
        return by_name, [first, last, *called]
    for column, table, clause, value in (
        ("id", "boards INDEXED BY boards_by_verdict", "verdict = ?", search.verdict),
        ("board_id", "calls INDEXED BY calls_by_label", "label = ?", search.label),
        ("id", "boards INDEXED BY boards_by_product", "product = ?", search.product),
    ):
        if value and _at_most(database, FEW, table, [(clause, value)]):
            among = (f"boards.id IN (SELECT {column} FROM {table} WHERE {clause})", value)
            return "boards NOT INDEXED", [among, first, last, *called]
    # Serials tend to rise with time, so a period's boards lie together: start at its highest.
    by_time = "boards INDEXED BY boards_by_time"
    period = _given(("time >= ?", search.since), ("time < ?", search.until))
    if period and _at_most(database, _SKIMMED, by_time, period):
        where, arguments = _where([*period, first, last])
        highest = database.value(f"SELECT max(name) FROM {by_time} WHERE {where}", arguments)
        last = ("name <= ?", highest)
    return by_name, [first, last, *called]


def _at_most(database: Database, rows: int, table: str, conditions: list[Condition]) -> bool:
    where, arguments = _where(conditions)
    sql = f"SELECT 1 FROM {table} WHERE {where} LIMIT 1 OFFSET ?"
    return not database.read(sql, [*arguments, rows])


def _given(*conditions: Condition) -> list[Condition]:
    return [(clause, value) for clause, value in conditions if value is not None]


def _where(conditions: list[Condition]) -> tuple[str, list[Any]]:
    clauses = " AND ".join(clause for clause, _ in conditions)
    return clauses or "1", [value for _, value in conditions]
