"""Labels with their whole history. A board's latest label is the one that trains."""

import json
import logging
import sqlite3
import time
import uuid
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from agent.inspection.board import Board
from agent.labelling.rules import count_calls
from agent.store.alerts import acknowledge_range
from agent.store.boards import Boards, board_from_row, insert_board, record_board
from agent.store.good_boards import retire_picture
from agent.store.images import Images, content_hash
from agent.store.label_copies import LabelCopies, copy_name
from agent.store.outbox import Message, enqueue
from boards.boxes import Boxes
from boards.errors import DataError
from boards.images import encoded_size, read_bytes
from boards.samples import Sample
from service.database import Database

log = logging.getLogger(__name__)


class LabelConflict(Exception):
    """Somebody else labelled the board since this labeller opened it."""


@dataclass(frozen=True, eq=False)
class Label:
    """What one person said of one board. `boxes` are all of its defects."""

    author: str
    time: float
    boxes: Boxes
    false_calls: Boxes = field(default_factory=Boxes.of)
    annotated_classes: frozenset[str] | None = None
    note: str = ""
    revision: int = 0

    def to_json(self) -> dict[str, Any]:
        """`annotated_classes` is also given as `covered`, its name in storage and in the API."""
        return vars(self) | {
            "boxes": self.boxes.to_json(),
            "false_calls": self.false_calls.to_json(),
            "covered": None if self.annotated_classes is None else sorted(self.annotated_classes),
        }


@dataclass(frozen=True, eq=False)
class LabelledBoard:
    """A board with its latest label. Implements `agent.learning.port.LabelledBoard`."""

    sample: Sample
    key: str
    revision: int
    sampled_pass: bool
    board_id: int
    serial: str
    source: str
    author: str
    verdict: str
    reference: str | None = None


class Labels:
    """The labels table, kept in step with the labels' copies."""

    def __init__(self, database: Database, images: Images) -> None:
        self._database = database
        self._images = images
        self._copies = LabelCopies(images.state_dir / "labels")

    def revision(self) -> int:
        """Starts at 0, and rises by one with each label saved."""
        return int(self._database.value("SELECT max(revision) FROM labels") or 0)

    def count(self) -> int:
        """The number of boards that have a label."""
        return int(self._database.value("SELECT count(*) FROM boards WHERE revision > 0"))

    def author(self, revision: int) -> str | None:
        """Who saved this revision. Revision 0 means that there is no label."""
        sql = "SELECT author FROM labels WHERE revision = ?"
        return self._database.value(sql, (revision,)) if revision else None

    def history(self, board_id: int) -> list[Label]:
        """Newest first."""
        sql = "SELECT * FROM labels WHERE board_id = ? ORDER BY revision DESC"
        return [_label_from_row(row) for row in self._database.read(sql, (board_id,))]

    def save(
        self, board: Board, label: Label, base_revision: int, message: Message | None = None
    ) -> Label:
        """On disk, with its image, before this returns."""
        assert board.id is not None
        if board.image and self._images.path(board.image).exists():
            self._images.secure(board.image)  # slow, so done before taking the write lock
        with self._database.write() as connection:
            sql = "SELECT revision, image FROM boards WHERE id = ?"
            row = connection.execute(sql, (board.id,)).fetchone()
            if not (row and row["image"] and self._images.path(row["image"]).exists()):
                raise DataError("this board has no stored image, so it cannot be labelled")
            if row["revision"] != base_revision:
                raise LabelConflict
            label = _insert_label(connection, board, label)
            if message:
                enqueue(connection, message)
        self._copy(board, label.revision)
        return label

    def reconcile_copies(self) -> None:
        """At start. Whichever of the database and the copies lacks a label gets it."""
        sql = """SELECT uid, labels.time, labels.revision, id
                 FROM labels CROSS JOIN boards ON id = board_id"""
        stored = {copy_name(uid, at): ids for uid, at, *ids in self._database.stream(sql)}
        copied = self._copies.names()
        for name in stored.keys() - copied:
            revision, board_id = stored[name]
            (row,) = self._database.read("SELECT * FROM boards WHERE id = ?", (board_id,))
            self._copy(board_from_row(row), revision)
        lost = filter(None, map(self._copies.read, copied - stored.keys()))
        in_order = sorted(lost, key=lambda copy: copy[1]["revision"])
        if count := sum(self._restore(board, _label_from_row(row)) for board, row in in_order):
            log.warning("%d labels that the database lacked are back, from their copies", count)

    def _copy(self, board: Board, revision: int) -> None:
        (row,) = self._database.read("SELECT * FROM labels WHERE revision = ?", (revision,))
        self._copies.write(copy_name(board.uid, row["time"]), board, dict(row))

    def _restore(self, board: Board, label: Label) -> bool:
        if not (board.image and self._images.path(board.image).exists()):
            return False
        stored = Boards(self._database).stored_as(board)
        with self._database.write(durable=False) as connection:
            insert = insert_board if board.verdict == "imported" else record_board
            stored = stored or insert(connection, replace(board, id=None))
            # A backup may have left out the image, which had no label then.
            connection.execute("UPDATE boards SET image = ? WHERE id = ?", (board.image, stored.id))
            _insert_label(connection, stored, label)
        return True

    def import_sample(self, sample: Sample, author: str) -> bool:
        """Copy in a labelled image. False, and no change, if that image has a label here."""
        data = read_bytes(sample.image)
        image_hash = content_hash(data)
        known = "SELECT 1 FROM boards WHERE image_hash = ? AND revision > 0"
        if self._database.read(known, (image_hash,)):
            return False
        width, height = encoded_size(data, str(sample.image))
        golden = self._images.add_golden(read_bytes(sample.golden)) if sample.golden else None
        uid, now = uuid.uuid4().hex, time.time()
        image = self._images.add(uid, data)
        self._images.secure(image)
        board = Board(
            uid,
            now,
            "imported",
            source=sample.image.name.encode(errors="replace").decode(),
            product=sample.group,
            golden=golden,
            scale=sample.scale,
            width=width,
            height=height,
            image=image,
            image_hash=image_hash,
        )
        label = Label(author, now, sample.boxes, sample.false_calls, sample.annotated_classes)
        with self._database.write() as connection:
            if connection.execute(known, (image_hash,)).fetchone():
                self._images.path(image).unlink()
                return False
            label = _insert_label(connection, insert_board(connection, board), label)
        self._copy(board, label.revision)
        return True

    def labelled(self) -> list[LabelledBoard]:
        """Every labelled board with its latest label, oldest label first."""
        sql = """SELECT labels.*, image, image_hash, golden, product, scale, serial, source,
                        sampled, verdict, reference
                 FROM labels CROSS JOIN boards
                 ON boards.id = board_id AND boards.revision = labels.revision
                 ORDER BY labels.revision"""
        return [self._labelled_from_row(row) for row in self._database.stream(sql)]

    def recent_boxes(self, product: str, boards: int = 200) -> Boxes:
        """The labelled defects of a product's latest defective boards."""
        sql = """SELECT boxes FROM labels CROSS JOIN boards
                 ON boards.id = board_id AND boards.revision = labels.revision
                 WHERE product = ? AND boxes != '[]' ORDER BY labels.revision DESC LIMIT ?"""
        rows = self._database.read(sql, (product, boards))
        return Boxes.from_json([box for row in rows for box in json.loads(row["boxes"])])

    def _labelled_from_row(self, row: sqlite3.Row) -> LabelledBoard:
        label = _label_from_row(row)
        sample = Sample(
            self._images.path(row["image"]),
            label.boxes,
            golden=self._images.golden_path(row["golden"]) if row["golden"] else None,
            group=row["product"],
            scale=row["scale"],
            annotated_classes=label.annotated_classes,
            false_calls=label.false_calls,
        )
        return LabelledBoard(
            sample,
            key=row["serial"] or row["image_hash"],
            revision=label.revision,
            sampled_pass=bool(row["sampled"]),
            board_id=row["board_id"],
            serial=row["serial"],
            source=row["source"],
            author=label.author,
            verdict=row["verdict"],
            reference=row["reference"],
        )


def _insert_label(connection: sqlite3.Connection, board: Board, label: Label) -> Label:
    values = label.to_json()
    encoded = {name: json.dumps(values[name]) for name in ("boxes", "false_calls", "covered")}
    revision = connection.execute(
        """INSERT INTO labels (board_id, time, author, note, boxes, false_calls, covered)
           VALUES (:board_id, :time, :author, :note, :boxes, :false_calls, :covered)""",
        values | encoded | {"board_id": board.id},
    ).lastrowid
    assert revision is not None and board.id is not None
    sql = "UPDATE boards SET revision = ?, priority = NULL WHERE id = ?"
    connection.execute(sql, (revision, board.id))
    acknowledge_range(connection, board.id, board.id, label.author)
    if len(label.boxes):
        retire_picture(connection, board.image_hash)
    if board.verdict in ("pass", "fail"):
        about = (board.id, board.time, board.product, board.model, board.verdict)
        connection.execute(
            "INSERT OR REPLACE INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*about, board.sampled, *astuple(count_calls(board.defects, label.boxes))),
        )
    return replace(label, revision=revision)


def _label_from_row(row: sqlite3.Row | Mapping[str, Any]) -> Label:
    annotated_classes = json.loads(row["covered"])
    return Label(
        author=row["author"],
        time=row["time"],
        boxes=Boxes.from_json(json.loads(row["boxes"])),
        false_calls=Boxes.from_json(json.loads(row["false_calls"])),
        annotated_classes=None if annotated_classes is None else frozenset(annotated_classes),
        note=row["note"],
        revision=row["revision"],
    )
