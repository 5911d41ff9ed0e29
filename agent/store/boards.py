"""Board records: writing them, finding them, and remembering which files they came from."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from agent.board import Board
from agent.store.outbox import OutboxMessage, enqueue
from agent.store.quality import tally
from agent.store.search import Search, query
from boards.boxes import Boxes
from service.database import LOCK_SECONDS, Database

_BATCH = 500  # small, because a verdict may be waiting for the database
_MOST_CALLS = 5000
_AS_JSON = ("thresholds", "to_frame", "places", "other_views", "found_as", "explanations")
_COLUMNS = [field.name for field in fields(Board)]
_INSERT = f"""INSERT INTO boards ({", ".join(_COLUMNS)}, folded_lot)
              VALUES (:{", :".join(_COLUMNS)}, fold_case(:lot))"""


@dataclass(frozen=True)
class FileMark:
    """A watched file as it was when inspected. The name is bytes: it need not be valid text."""

    name: bytes
    stamp: str
    hash: str


def board_from_row(row: sqlite3.Row) -> Board:
    """The board in a row of the boards table."""
    return board_from_values(dict(row))


def board_from_values(row: Mapping[str, Any]) -> Board:
    """The inverse of `values_of`."""
    # Overflow entries and label copies that an earlier version wrote lack the newer fields.
    values = {name: row[name] for name in _COLUMNS if name in row}
    for name in ("defects", "near_misses"):
        values[name] = Boxes.from_json(json.loads(values[name]))
    for name in values.keys() & _AS_JSON:
        values[name] = json.loads(values[name])
    for name in values.keys() & ("shadow", "sampled", "retest"):
        values[name] = bool(values[name])
    return Board(**values)


def values_of(board: Board) -> dict[str, Any]:
    """A board's values by column."""
    return vars(board) | {
        "defects": json.dumps(board.defects.to_json()),
        "near_misses": json.dumps(board.near_misses.to_json()),
        "thresholds": json.dumps(dict(board.thresholds), separators=(",", ":")),
        "to_frame": json.dumps(board.to_frame),
        "places": json.dumps(board.places),
        "other_views": json.dumps(board.other_views),
        "found_as": json.dumps(board.found_as),
        "explanations": json.dumps(board.explanations),
    }


def insert_board(connection: sqlite3.Connection, board: Board) -> Board:
    """Insert the row alone, with no alert and no totals. Returns the board with its id."""
    return replace(board, id=connection.execute(_INSERT, values_of(board)).lastrowid)


def record_board(
    connection: sqlite3.Connection, board: Board, golden_wh: tuple[int, int] | None = None
) -> Board:
    """Insert an inspected board with its alert and its share of the totals."""
    sql = """SELECT 1 FROM boards INDEXED BY boards_by_name
             WHERE name = ? AND product = ? AND verdict IN ('pass', 'fail')
             AND part_of IS NULL LIMIT 1"""
    earlier = connection.execute(sql, (board.serial, board.product))
    board = insert_board(
        connection, replace(board, retest=bool(board.serial and earlier.fetchone()))
    )
    tally(connection, board)
    if board.verdict in ("fail", "error") and not board.part_of:
        connection.execute("INSERT INTO alerts (board_id) VALUES (?)", (board.id,))
    if len(board.defects):
        size_wh = golden_wh if golden_wh and board.to_frame else (board.width, board.height)
        places = (board.defects_on_golden().centres_xy / size_wh).clip(0, 1).tolist()
        about = board.id, board.time, board.product
        connection.executemany(
            "INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (*about, call["label"], x, y, board.recipe, call.get("designator"))
                for call, (x, y) in zip(board.described_defects(), places, strict=True)
            ],
        )
    return board


class Boards:
    """The boards table, and the marks of the watched files that they came from."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self,
        board: Board,
        *,
        golden_wh: tuple[int, int] | None = None,
        file: FileMark | None = None,
        message: OutboxMessage | None = None,
        lock_seconds: float = LOCK_SECONDS,
    ) -> Board:
        """Store a verdict with its file's mark and its message, so that a crash splits none."""
        with self._database.write(lock_seconds=lock_seconds) as connection:
            board = record_board(connection, board, golden_wh)
            if file:
                _mark(connection, file, board.id)
            if message:
                enqueue(connection, message)
        return board

    def get(self, board_id: int) -> Board | None:
        """The board of this id, if there is one."""
        rows = self._database.read("SELECT * FROM boards WHERE id = ?", (board_id,))
        return board_from_row(rows[0]) if rows else None

    def stored_as(self, board: Board) -> Board | None:
        """The record of a verdict that is known from elsewhere."""
        sql = "SELECT * FROM boards WHERE time = ? AND uid = ?"
        return next(map(board_from_row, self._database.read(sql, (board.time, board.uid))), None)

    def latest(self) -> Board | None:
        """The board that was inspected last."""
        sql = "SELECT * FROM boards WHERE verdict != 'imported' AND part_of IS NULL"
        rows = self._database.read(f"{sql} ORDER BY id DESC LIMIT 1")
        return next(map(board_from_row, rows), None)

    def views_of(self, board: Board) -> list[Board]:
        """The rows of all of a board's views, with the one that has the joined verdict first."""
        if not (board.part_of or board.other_views):
            return [board]
        sql = """SELECT * FROM boards INDEXED BY boards_by_time
                 WHERE time = ?1 AND (uid = ?2 OR part_of = ?2) ORDER BY uid != ?2, id"""
        rows = self._database.read(sql, (board.time, board.part_of or board.uid))
        return [board_from_row(row) for row in rows]

    def of_serial(self, serial: str, limit: int) -> list[Board]:
        """The verdicts of a board, or of all boards of a panel, with this whole serial.

        Newest first. A board with no serial goes by its file's name.
        """
        sql = """SELECT * FROM boards WHERE part_of IS NULL AND id IN (
                     SELECT id FROM boards INDEXED BY boards_by_name WHERE name = ?1 UNION
                     SELECT id FROM boards WHERE panel != '' AND panel = ?1 COLLATE NOCASE)
                 ORDER BY id DESC LIMIT ?2"""
        return [board_from_row(row) for row in self._database.read(sql, (serial, limit))]

    def with_name(
        self, spellings: Sequence[str], which: str, before: float, limit: int
    ) -> list[Board]:
        """Boards with a picture that are labelled with a name, or else have it among their calls.

        Newest first. `which` is `labelled`, `calls` or `all`.
        """
        named = "IN (SELECT value FROM json_each(:spellings))"
        sql = f"""SELECT * FROM boards WHERE image IS NOT NULL AND time < :before AND id IN (
                      SELECT board_id FROM labelled_boxes WHERE :which != 'calls' AND label {named}
                      UNION
                      SELECT board_id FROM boards INDEXED BY boards_waiting CROSS JOIN labels
                      ON labels.revision = boards.revision, json_each(unseen_calls) AS call
                      WHERE :which != 'labelled' AND priority IS NOT NULL
                      AND json_extract(call.value, '$.label') {named}
                      UNION
                      SELECT * FROM (
                          SELECT board_id FROM calls INDEXED BY calls_by_label
                          CROSS JOIN boards ON boards.id = board_id
                          WHERE :which != 'labelled' AND label {named} AND calls.time < :before
                          AND revision = 0 AND image IS NOT NULL
                          ORDER BY calls.time DESC LIMIT {_MOST_CALLS}))
                  ORDER BY time DESC LIMIT :limit"""
        arguments = {
            "spellings": json.dumps(spellings),
            "which": which,
            "before": before,
            "limit": limit,
        }
        rows = self._database.read(sql, arguments)
        return [board_from_row(row) for row in rows]

    def search(self, search: Search, limit: int, offset: int = 0) -> list[Board]:
        """One page of matches."""
        sql, arguments = query(self._database, search)
        rows = self._database.read(f"{sql} LIMIT ? OFFSET ?", [*arguments, limit, offset])
        return [board_from_row(row) for row in rows]

    def export(self, search: Search) -> Iterator[sqlite3.Row]:
        """Every match, with the columns of its latest label as `label_*`, if that decides."""
        sql, arguments = query(
            self._database,
            search,
            ", author AS label_author, boxes AS label_boxes, note AS label_note",
            """LEFT JOIN labels ON labels.revision = boards.revision
               AND (boxes != '[]' OR unseen_calls = '[]')""",
        )
        return self._database.stream(sql, arguments)

    def file_mark(self, name: bytes) -> FileMark | None:
        """How a watched file was when it was last inspected, if it ever was."""
        sql = "SELECT name, stamp, hash FROM inspected_files WHERE name = ?"
        rows = self._database.read(sql, (name,))
        return FileMark(*rows[0]) if rows else None

    def image_of_file(self, name: bytes) -> str | None:
        """The stored copy of a watched file, if there is one."""
        sql = """SELECT image FROM inspected_files JOIN boards ON id = board_id
                 WHERE inspected_files.name = ?"""
        return self._database.value(sql, (name,))

    def mark_file(self, file: FileMark) -> None:
        """Update the mark of a file that was touched, but whose content has its verdict."""
        with self._database.write(durable=False) as connection:
            _mark(connection, file)

    def forget_file(self, file: FileMark) -> None:
        """Drop the mark of a file that has been deleted, but not that of a successor."""
        with self._database.write(durable=False) as connection:
            sql = "DELETE FROM inspected_files WHERE name = ? AND stamp = ?"
            connection.execute(sql, (file.name, file.stamp))

    def forget_old_files(self, is_present: Callable[[bytes], bool]) -> None:
        """Drop the marks of files that are gone, and whose verdicts have aged out."""
        sql = "SELECT name FROM inspected_files WHERE board_id IS NULL"
        gone = [(name,) for (name,) in self._database.stream(sql) if not is_present(name)]
        for start in range(0, len(gone), _BATCH):
            with self._database.write(durable=False) as connection:
                sql = "DELETE FROM inspected_files WHERE name = ?"
                connection.executemany(sql, gone[start : start + _BATCH])


def _mark(connection: sqlite3.Connection, file: FileMark, board_id: int | None = None) -> None:
    connection.execute(
        """INSERT INTO inspected_files VALUES (:name, :stamp, :hash, :board_id) ON CONFLICT DO
           UPDATE SET stamp = :stamp, hash = :hash, board_id = ifnull(:board_id, board_id)""",
        vars(file) | {"board_id": board_id},
    )
