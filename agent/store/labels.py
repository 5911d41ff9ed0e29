"""Labels with their whole history. A board's latest label is the one that trains."""

import json
import logging
import sqlite3
import time
import uuid
from dataclasses import dataclass, replace

from agent.board import Board
from agent.store.boards import Boards, board_from_row, insert_board, record_board
from agent.store.images import Images, content_hash
from agent.store.label_copies import LabelCopies, copy_name
from agent.store.label_rows import (
    OF_BOARD,
    Label,
    insert_label,
    label_from_row,
    standing,
    undo_label,
)
from agent.store.lots import is_of_lot
from agent.store.names import Names
from agent.store.outbox import OutboxMessage, enqueue
from agent.store.search import JUDGED_AS
from boards.boxes import Boxes
from boards.errors import DataError
from boards.images import encoded_size, read_bytes
from boards.samples import Sample
from service.database import Database

log = logging.getLogger(__name__)

MOST_REVIEWED = 5000


class LabelConflict(Exception):
    """Somebody else labelled the board since this labeller opened it."""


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
    is_partial: bool = False


class Labels:
    """The labels table, kept in step with the labels' copies."""

    def __init__(self, database: Database, images: Images, names: Names) -> None:
        self._database = database
        self._names = names
        self._images = images
        self._copies = LabelCopies(images.state_dir / "labels")

    def revision(self) -> int:
        """The newest revision. It starts at 0, and rises with each label saved or undone."""
        return int(self._database.value("SELECT max(revision) FROM labels") or 0)

    def count(self) -> int:
        """The number of boards that have a label."""
        return int(self._database.value("SELECT count(*) FROM boards WHERE revision > 0"))

    def author(self, revision: int) -> str | None:
        """Who saved this revision. Revision 0 means that there is no label."""
        sql = "SELECT author FROM labels WHERE revision = ?"
        return self._database.value(sql, (revision,)) if revision else None

    def history(self, board_id: int) -> list[Label]:
        """The labels that were not undone, newest first and under today's names."""
        return [
            self._as_today(row) for row in standing(self._database.read(OF_BOARD, (board_id,)))
        ][::-1]

    def log(self, board_id: int) -> list[Label]:
        """Every label and every undo as it was written, oldest first."""
        return [label_from_row(row) for row in self._database.read(OF_BOARD, (board_id,))]

    def undo(
        self, board: Board, revision: int, undo: Label, message: OutboxMessage | None = None
    ) -> dict[str, str]:
        """Take back the latest label, which must have this revision.

        Returns, by product, the name of each good board that the label had retired.
        """
        with self._database.write() as connection:
            sql = "SELECT 1 FROM boards WHERE id = ? AND revision = ? AND revision > 0"
            if not connection.execute(sql, (board.id, revision)).fetchone():
                raise LabelConflict
            undo, retired = undo_label(connection, board, undo)
            if message:
                enqueue(connection, message)
        self._copy(board, undo.revision)
        return dict(retired)

    def save(
        self, board: Board, label: Label, base_revision: int, message: OutboxMessage | None = None
    ) -> Label:
        """Store a label. It is on disk, with its image, before this returns."""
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
            label = insert_label(connection, board, label)
            if message:
                enqueue(connection, message)
        self._copy(board, label.revision)
        return label

    def reconcile_copies(self) -> None:
        """Give each label to whichever of the database and the copies lacks it."""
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
        if count := sum(self._restore(board, label_from_row(row)) for board, row in in_order):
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
            if not label.undo:
                insert_label(connection, stored, label)
            elif standing(connection.execute(OF_BOARD, (stored.id,))):
                undo_label(connection, stored, label)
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
            label = insert_label(connection, insert_board(connection, board), label)
        self._copy(board, label.revision)
        return True

    def labelled(self) -> list[LabelledBoard]:
        """Every labelled board with its latest label, oldest label first."""
        sql = f"""SELECT labels.*, image, image_hash, golden, {JUDGED_AS} AS product, scale, serial,
                        source, sampled, verdict, reference
                 FROM labels CROSS JOIN boards
                 ON boards.id = board_id AND boards.revision = labels.revision
                 ORDER BY labels.revision"""
        return [self._labelled_from_row(row) for row in self._database.stream(sql)]

    def recent_boxes(self, product: str, boards: int = 200) -> Boxes:
        """The labelled defects of a product's latest defective boards."""
        sql = f"""SELECT boxes FROM labels CROSS JOIN boards
                 ON boards.id = board_id AND boards.revision = labels.revision
                 WHERE {JUDGED_AS} = ? AND boxes != '[]' ORDER BY labels.revision DESC LIMIT ?"""
        rows = self._database.read(sql, (product, boards))
        return Boxes.from_json([box for row in rows for box in json.loads(row["boxes"])])

    def reviewed(self, product: str, since: float, lot: str = "") -> list[tuple[Board, bool]]:
        """A product's inspected and labelled boards, each with whether it proved good."""
        sql = f"""SELECT boards.*, boxes = '[]' AS is_good FROM labels CROSS JOIN boards
                  ON boards.id = board_id AND boards.revision = labels.revision
                  WHERE {JUDGED_AS} = ?1 AND boards.time >= ?2 AND (?3 = '' OR {is_of_lot("?3")})
                  AND verdict IN ('pass', 'fail', 'error') AND priority IS NULL
                  ORDER BY labels.revision DESC LIMIT {MOST_REVIEWED}"""
        rows = self._database.read(sql, (product, since, lot))
        return [(board_from_row(row), bool(row["is_good"])) for row in rows]

    def _as_today(self, row: sqlite3.Row) -> Label:
        label, names = label_from_row(row), self._names
        looked_for = label.annotated_classes
        return replace(
            label,
            boxes=names.renamed(label.boxes),
            false_calls=names.renamed(label.false_calls),
            unseen_calls=names.renamed(label.unseen_calls),
            annotated_classes=looked_for and frozenset(map(names.current, looked_for)),
        )

    def _labelled_from_row(self, row: sqlite3.Row) -> LabelledBoard:
        label = self._as_today(row)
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
            is_partial=label.is_partial,
        )
