"""Labels with their whole history. A board's latest label is the one that trains."""

import json
import sqlite3
import time
import uuid
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from agent.board import Board
from agent.review import judge
from agent.store.alerts import acknowledge_range
from agent.store.boards import insert_board
from agent.store.images import Images, content_hash
from agent.store.outbox import Message, enqueue
from boards.boxes import Boxes
from boards.errors import DataError
from boards.images import encoded_size, read_bytes
from boards.samples import Sample
from service.database import Database


class LabelConflict(Exception):
    """Somebody else labelled the board since this labeller opened it."""


@dataclass(frozen=True, eq=False)
class Label:
    author: str
    time: float
    boxes: Boxes
    false_calls: Boxes = field(default_factory=Boxes.of)
    covered: frozenset[str] | None = None
    note: str = ""
    revision: int = 0

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "boxes": self.boxes.to_json(),
            "false_calls": self.false_calls.to_json(),
            "covered": None if self.covered is None else sorted(self.covered),
        }


@dataclass(frozen=True, eq=False)
class Labelled:
    sample: Sample
    key: str
    revision: int
    sampled_pass: bool
    board_id: int
    serial: str
    source: str
    author: str
    verdict: str


class Labels:
    def __init__(self, database: Database, images: Images) -> None:
        self._database = database
        self._images = images

    def revision(self) -> int:
        return int(self._database.value("SELECT max(revision) FROM labels") or 0)

    def count(self) -> int:
        """The number of boards that have a label."""
        return int(self._database.value("SELECT count(*) FROM boards WHERE revision > 0"))

    def author(self, revision: int) -> str | None:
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
            self._images.secure(board.image)  # first, so that verdicts do not wait behind it
        with self._database.write() as connection:
            sql = "SELECT revision, image FROM boards WHERE id = ?"
            row = connection.execute(sql, (board.id,)).fetchone()
            if not (row and row["image"] and self._images.path(row["image"]).exists()):
                raise DataError("this board has no stored image, so it cannot be labelled")
            if row["revision"] != base_revision:
                raise LabelConflict
            label = _insert_label(connection, board, label)
            acknowledge_range(connection, board.id, board.id, label.author)
            if board.verdict in ("pass", "fail"):
                about = (board.id, board.time, board.product, board.model, board.verdict)
                connection.execute(
                    "INSERT OR REPLACE INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (*about, board.sampled, *astuple(judge(board.defects, label.boxes))),
                )
            if message:
                enqueue(connection, message)
        return label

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
        label = Label(author, now, sample.boxes, sample.false_calls, sample.covered)
        with self._database.write() as connection:
            if connection.execute(known, (image_hash,)).fetchone():
                self._images.path(image).unlink()
                return False
            _insert_label(connection, insert_board(connection, board), label)
        return True

    def labelled(self) -> list[Labelled]:
        """Every labelled board with its latest label, oldest label first."""
        sql = """SELECT labels.*, image, image_hash, golden, product, scale, serial, source,
                        sampled, verdict
                 FROM labels CROSS JOIN boards
                 ON boards.id = board_id AND boards.revision = labels.revision
                 ORDER BY labels.revision"""
        return [self._labelled_from_row(row) for row in self._database.stream(sql)]

    def recent_boxes(self, product: str, boards: int = 200) -> Boxes:
        sql = """SELECT boxes FROM labels CROSS JOIN boards
                 ON boards.id = board_id AND boards.revision = labels.revision
                 WHERE product = ? AND boxes != '[]' ORDER BY labels.revision DESC LIMIT ?"""
        rows = self._database.read(sql, (product, boards))
        return Boxes.from_json([box for row in rows for box in json.loads(row["boxes"])])

    def _labelled_from_row(self, row: sqlite3.Row) -> Labelled:
        label = _label_from_row(row)
        sample = Sample(
            self._images.path(row["image"]),
            label.boxes,
            golden=self._images.golden_path(row["golden"]) if row["golden"] else None,
            group=row["product"],
            scale=row["scale"],
            covered=label.covered,
            false_calls=label.false_calls,
        )
        return Labelled(
            sample,
            key=row["serial"] or row["image_hash"],
            revision=label.revision,
            sampled_pass=bool(row["sampled"]),
            board_id=row["board_id"],
            serial=row["serial"],
            source=row["source"],
            author=label.author,
            verdict=row["verdict"],
        )


def _insert_label(connection: sqlite3.Connection, board: Board, label: Label) -> Label:
    values = label.to_json()
    encoded = {name: json.dumps(values[name]) for name in ("boxes", "false_calls", "covered")}
    revision = connection.execute(
        """INSERT INTO labels (board_id, time, author, note, boxes, false_calls, covered)
           VALUES (:board_id, :time, :author, :note, :boxes, :false_calls, :covered)""",
        values | encoded | {"board_id": board.id},
    ).lastrowid
    assert revision is not None
    sql = "UPDATE boards SET revision = ?, priority = NULL WHERE id = ?"
    connection.execute(sql, (revision, board.id))
    return replace(label, revision=revision)


def _label_from_row(row: sqlite3.Row) -> Label:
    covered = json.loads(row["covered"])
    return Label(
        author=row["author"],
        time=row["time"],
        boxes=Boxes.from_json(json.loads(row["boxes"])),
        false_calls=Boxes.from_json(json.loads(row["false_calls"])),
        covered=None if covered is None else frozenset(covered),
        note=row["note"],
        revision=row["revision"],
    )
