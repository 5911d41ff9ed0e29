"""The SQL that finds boards. Each search names its index, so that its cost is foreseeable."""

import json
from dataclasses import dataclass, field
from typing import Any

from agent.store.lots import is_of_lot
from service.database import Database

Condition = tuple[str, *tuple[Any, ...]]
"""A clause, and a value for each question mark in it."""

JUDGED_AS = "iif(boards.recipe = '', boards.product, boards.recipe)"
"""`Board.judged_as`, in SQL."""
_LAST_CHARACTER = "\U0010ffff"
FEW = 5000
"""So many boards can be fetched and sorted in a moment."""
_SKIMMED = 250_000
"""So many entries of an index can be read in a moment."""
_WANTED = "(SELECT value FROM json_each(?))"
_FIRST_CALL = f"""(SELECT min(rowid) FROM calls AS own INDEXED BY calls_by_board
                   WHERE own.board_id = boards.id AND own.label IN {_WANTED})"""
_LABELLED = f"boards.id IN (SELECT board_id FROM labelled_boxes WHERE label IN {_WANTED})"
_BOXES = """(SELECT board_id, label FROM calls INDEXED BY calls_by_label
             UNION ALL SELECT board_id, label FROM labelled_boxes)"""
_HAS_CLASS = f"(verdict = 'fail' AND {_FIRST_CALL} IS NOT NULL OR {_LABELLED})"


@dataclass(frozen=True)
class Search:
    """Filters on boards. One that is empty lets every board through."""

    serial: str = ""
    """The start of a serial, in any case; or of the file name, for boards that have none."""
    verdict: str = ""
    product: str = ""
    names: tuple[str, ...] = ()
    """A class, under each name that it has had. Calls and people's labels both match it."""
    since: float | None = None
    until: float | None = None
    lot: str = ""
    """A whole lot, in any case."""
    recipe: str = ""
    """With `product`, asks for the pictures of one view, whether or not they hold the verdict."""


@dataclass(frozen=True)
class _Walk:
    """One pass over an index."""

    tables: str
    conditions: list[Condition] = field(default_factory=list)
    timed: str = "boards"
    """The table whose `time` and `product` columns that index holds."""


def query(
    database: Database, search: Search, columns: str = "", join: str = ""
) -> tuple[str, list[Any]]:
    """The SQL of a search and its arguments. `columns` and `join` add to the boards' own columns.

    A search merges walks over indexes that are in the right order already, or sorts a few boards.
    """
    selects, arguments = [], []
    for walk in _walks(database, search):
        where, values = _where([*walk.conditions, *_filters(search, walk.timed)])
        selects.append(
            f"""SELECT boards.*, {walk.timed}.time AS moment{columns}
                FROM {walk.tables} {join} WHERE {where}"""
        )
        arguments += values
    order = "name DESC, moment DESC" if search.serial else "moment DESC"
    return f"{' UNION ALL '.join(selects)} ORDER BY {order}", arguments


def _walks(database: Database, search: Search) -> list[_Walk]:
    """The walks that find the matching boards between them, each board once."""
    names = json.dumps(search.names)
    has_class: list[Condition] = [(_HAS_CLASS, names, names)] if search.names else []
    if search.serial:
        tables, conditions = _by_serial(database, search)
        return [_Walk(tables, [*conditions, *has_class])]
    if search.lot:
        return [_Walk("boards INDEXED BY boards_by_lot", has_class)]
    if search.names:
        return _by_class(search)
    index = "product" if search.product else "verdict" if search.verdict else "time"
    return [_Walk(f"boards INDEXED BY boards_by_{index}")]


def _filters(search: Search, timed: str) -> list[Condition]:
    conditions = _given(
        ("verdict = ?", search.verdict or None),
        (f"{timed}.product = ?", search.product or None),
        (f"{timed}.time >= ?", search.since),
        (f"{timed}.time < ?", search.until),
        (is_of_lot("?"), search.lot or None),
        (f"{JUDGED_AS} = ?", search.recipe or None),
    )
    wants_each_view = search.recipe or search.names
    return conditions if wants_each_view else [*conditions, ("part_of IS NULL",)]


def _by_class(search: Search) -> list[_Walk]:
    """A walk over the calls of each name, and one over the boards that only a label has it on."""
    names = json.dumps(search.names)
    only_labelled = _Walk(
        "boards NOT INDEXED", [(_LABELLED, names), (f"{_FIRST_CALL} IS NULL", names)]
    )
    if search.verdict not in ("", "fail"):  # only failed boards have calls
        return [only_labelled]
    calls = "calls INDEXED BY calls_by_label CROSS JOIN boards ON boards.id = calls.board_id"
    called = (
        _Walk(calls, [("calls.label = ?", name), (f"calls.rowid = {_FIRST_CALL}", names)], "calls")
        for name in search.names
    )
    return [*called, only_labelled]


def _by_serial(database: Database, search: Search) -> tuple[str, list[Condition]]:
    """The start of a serial may fit every board, so the other filters shorten the walk."""
    by_name = "boards INDEXED BY boards_by_name"
    first, last = ("name >= ?", search.serial), ("name < ?", search.serial + _LAST_CHARACTER)
    if _at_most(database, FEW, by_name, [first, last]):
        return by_name, [first, last]
    for column, table, clause, value in (
        ("id", "boards INDEXED BY boards_by_verdict", "verdict = ?", search.verdict),
        ("board_id", _BOXES, f"label IN {_WANTED}", search.names and json.dumps(search.names)),
        ("id", "boards INDEXED BY boards_by_product", "product = ?", search.product),
    ):
        if value and _at_most(database, FEW, table, [(clause, value)]):
            among = (f"boards.id IN (SELECT {column} FROM {table} WHERE {clause})", value)
            return "boards NOT INDEXED", [among, first, last]
    # Serials tend to rise with time, so a period's boards lie together: start at its highest.
    by_time = "boards INDEXED BY boards_by_time"
    period = _given(("time >= ?", search.since), ("time < ?", search.until))
    if period and _at_most(database, _SKIMMED, by_time, period):
        where, arguments = _where([*period, first, last])
        highest = database.value(f"SELECT max(name) FROM {by_time} WHERE {where}", arguments)
        last = ("name <= ?", highest)
    return by_name, [first, last]


def _at_most(database: Database, rows: int, table: str, conditions: list[Condition]) -> bool:
    where, arguments = _where(conditions)
    sql = f"SELECT 1 FROM {table} WHERE {where} LIMIT 1 OFFSET ?"
    return not database.read(sql, [*arguments, rows])


def _given(*conditions: Condition) -> list[Condition]:
    return [one for one in conditions if one[1] is not None]


def _where(conditions: list[Condition]) -> tuple[str, list[Any]]:
    clauses = " AND ".join(clause for clause, *_ in conditions)
    return clauses or "1", [value for _, *values in conditions for value in values]
