"""A label as a row, and what writing or undoing one does to the other tables."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from agent.board import Board
from agent.labelling.rules import count_calls, priority
from agent.store.alerts import acknowledge_range, reopen_alert
from agent.store.good_boards import retire_picture
from agent.store.names import note_new_names
from boards.boxes import Boxes
from models.inspector import RESERVED_LABELS

OF_BOARD = "SELECT * FROM labels WHERE board_id = ? ORDER BY revision"


@dataclass(frozen=True, eq=False)
class Label:
    """What one person said of one board. `boxes` are the defects that they found."""

    author: str
    time: float
    boxes: Boxes
    false_calls: Boxes = field(default_factory=Boxes.of)
    annotated_classes: frozenset[str] | None = None
    note: str = ""
    revision: int = 0
    undo: bool = False
    """It says nothing itself, and takes back the label before it."""
    unseen_calls: Boxes = field(default_factory=Boxes.of)
    """The station's calls that nobody has looked at yet. With none, `boxes` are all the defects."""

    @property
    def is_partial(self) -> bool:
        """Whether it still has calls that nobody has looked at."""
        return len(self.unseen_calls) > 0

    @property
    def decides(self) -> bool:
        """Whether it says that the board is good or defective. Clearing some calls does neither."""
        return not self.undo and (len(self.boxes) > 0 or not self.is_partial)

    def to_json(self) -> dict[str, Any]:
        """The label as the HTTP routes give it."""
        classes = self.annotated_classes
        return vars(self) | {
            "boxes": self.boxes.to_json(),
            "false_calls": self.false_calls.to_json(),
            "unseen_calls": self.unseen_calls.to_json(),
            "decides": self.decides,
            "annotated_classes": None if classes is None else sorted(classes),
        }


def label_from_row(row: sqlite3.Row | Mapping[str, Any]) -> Label:
    """The label in a row of the labels table, or in a label's copy."""
    annotated_classes = json.loads(row["annotated_classes"])
    return Label(
        author=row["author"],
        time=row["time"],
        boxes=Boxes.from_json(json.loads(row["boxes"])),
        false_calls=Boxes.from_json(json.loads(row["false_calls"])),
        annotated_classes=None if annotated_classes is None else frozenset(annotated_classes),
        note=row["note"],
        revision=row["revision"],
        undo=bool(row["undo"]),
        unseen_calls=Boxes.from_json(json.loads(row["unseen_calls"])),
    )


def standing(rows: Iterable[sqlite3.Row]) -> list[sqlite3.Row]:
    """The labels that were not undone, given one board's rows in order."""
    kept: list[sqlite3.Row] = []
    for row in rows:
        kept = kept[:-1] if row["undo"] else [*kept, row]
    return kept


def insert_label(connection: sqlite3.Connection, board: Board, label: Label) -> Label:
    """Make this the board's latest label. The row notes what an undo must put back."""
    assert board.id is not None
    (rank,) = connection.execute("SELECT priority FROM boards WHERE id = ?", (board.id,)).fetchone()
    retired = retire_picture(connection, board.image_hash, label.author) if label.boxes else {}
    label = _append(connection, board, label, {"priority": rank, "good_boards": retired})
    if label.decides:
        acknowledge_range(connection, board.id, board.id, label.author, label.time)
    _make_latest(connection, board, label, (rank or 1.0) if label.is_partial else None)
    if label.annotated_classes is not None:
        new = set(label.boxes.labels) - label.annotated_classes - set(RESERVED_LABELS)
        note_new_names(connection, new - set(board.defects.labels))
    return label


def undo_label(connection: sqlite3.Connection, board: Board, undo: Label) -> tuple[Label, Any]:
    """Take back the latest label. Returns `undo` as stored, and the good boards it had retired."""
    assert board.id is not None
    *earlier, undone = standing(connection.execute(OF_BOARD, (board.id,)))
    displaced = json.loads(undone["displaced"])
    undo = _append(connection, board, undo, {})
    reopen_alert(connection, board.id, undone["time"])
    before = label_from_row(earlier[-1]) if earlier else None
    # A label that 0.1.0 saved does not say where its board was in the queue.
    rank = displaced.get("priority", None if before else _first_priority(board))
    _make_latest(connection, board, before, rank)
    return undo, displaced.get("good_boards", {})


def _first_priority(board: Board) -> float | None:
    return 0.0 if board.sampled else priority(board.defects, board.near_misses, board.thresholds)


def _append(connection: sqlite3.Connection, board: Board, label: Label, displaced: Any) -> Label:
    values = label.to_json() | {"board_id": board.id, "displaced": displaced}
    for name in ("boxes", "false_calls", "unseen_calls", "annotated_classes", "displaced"):
        values[name] = json.dumps(values[name])
    revision = connection.execute(
        """INSERT INTO labels VALUES (NULL, :board_id, :time, :author, :note, :boxes, :false_calls,
                                      :annotated_classes, :undo, :displaced, :unseen_calls)""",
        values,
    ).lastrowid
    assert revision is not None
    return replace(label, revision=revision)


def _make_latest(
    connection: sqlite3.Connection, board: Board, label: Label | None, rank: float | None
) -> None:
    sql = "UPDATE boards SET revision = ?, priority = ? WHERE id = ?"
    connection.execute(sql, (label.revision if label else 0, rank, board.id))
    for table in ("labelled_boxes", "reviews"):
        connection.execute(f"DELETE FROM {table} WHERE board_id = ?", (board.id,))
    if label is None:
        return
    boxes = [(board.id, name) for name in label.boxes.labels]
    connection.executemany("INSERT INTO labelled_boxes VALUES (?, ?)", boxes)
    if board.verdict in ("pass", "fail") and not label.is_partial:
        about = (board.id, board.time, board.product, board.model, board.verdict)
        connection.execute(
            "INSERT INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*about, board.sampled, *astuple(count_calls(board.defects, label.boxes))),
        )
