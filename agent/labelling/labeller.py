"""Saving and undoing a technician's label, and telling everything that depends on it."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from agent.board import Board
from agent.labelling.decisions import Decision, outcome
from agent.labelling.rules import unmatched
from agent.live_model import LiveModel
from agent.outputs.events import EventStream
from agent.outputs.output import Outputs
from agent.products.good_boards import GoodBoardEditor
from agent.products.teacher import Teacher
from agent.store import Store
from agent.store.label_rows import Label
from agent.store.labels import LabelConflict
from agent.store.outbox import OutboxMessage
from boards.boxes import Boxes
from boards.errors import DataError
from boards.images import read_bytes
from models.inspector import LARGE_FAULT


class Labeller:
    """Saves and undoes labels. A running station takes them in no other way."""

    def __init__(
        self,
        store: Store,
        model: LiveModel,
        teacher: Teacher,
        good_boards: GoodBoardEditor,
        outputs: Outputs,
        events: EventStream,
    ) -> None:
        self._store = store
        self._model = model
        self._teacher = teacher
        self._good_boards = good_boards
        self._outputs = outputs
        self._events = events

    def latest(self, board: Board) -> Label | None:
        """The label that stands, under today's names."""
        return next(iter(self._store.labels.history(board.id or 0)), None)

    def boxes_and_calls(self, board: Board) -> tuple[Boxes, Boxes]:
        """The defects that people found on a board, and the calls that nobody has looked at."""
        if label := self.latest(board):
            return label.boxes, label.unseen_calls
        return Boxes.of(), self._store.names.renamed(board.defects)

    def save(
        self,
        board: Board,
        boxes: Boxes,
        cleared: Boxes,
        base_revision: int,
        author: str,
        note: str = "",
        unseen: Boxes | None = None,
    ) -> Label:
        """Store a label and return it. Raises `LabelConflict` if `base_revision` is out of date.

        The model's calls that are neither in `boxes` nor `unseen` are added to those `cleared`.
        """
        unseen = unseen or Boxes.of()
        cleared = Boxes.join([cleared, unmatched(board.defects, cleared)])
        cleared = unmatched(cleared, Boxes.join([boxes, unseen]))
        calls = board.as_found().defects
        large = calls.xyxy[[name == LARGE_FAULT for name in calls.labels]]
        is_large = (np.abs(cleared.xyxy[:, None] - large).max(axis=2, initial=0) < 1).any(axis=1)
        cleared = cleared[~is_large]
        label = Label(
            author=author,
            time=time.time(),
            boxes=boxes,
            false_calls=cleared[[name != LARGE_FAULT for name in cleared.labels]],
            annotated_classes=frozenset(self._model.classes),
            note=note.strip(),
            unseen_calls=unseen,
        )
        message = self._message(board, label, label)
        with self._announcing(board):
            return self._store.labels.save(board, label, base_revision, message)

    def rename_boxes(
        self, board: Board, indices: Collection[int], name: str | None, revision: int, author: str
    ) -> Label:
        """Name some of a board's boxes, or clear them with None. The others stay as they are.

        `indices` count through both parts of `boxes_and_calls`.
        A board that still has calls which nobody looked at stays in the queue, and does not train.
        """
        # The other boxes keep their names as stored, so that a merge can still be taken back.
        log = self._store.labels.log(board.id or 0)
        unlabelled = Label(author, 0, Boxes.of(), unseen_calls=board.defects)
        label = next((one for one in log if one.revision == revision), unlabelled)
        every = Boxes.join([label.boxes, label.unseen_calls])
        if revision != board.revision or not all(0 <= index < len(every) for index in indices):
            raise LabelConflict
        chosen = np.isin(np.arange(len(every)), list(indices))
        is_call = np.arange(len(every)) >= len(label.boxes)
        named = Boxes.of(every.xyxy[chosen], [name] * chosen.sum()) if name else Boxes.of()
        boxes, unseen = Boxes.join([every[~chosen & ~is_call], named]), every[~chosen & is_call]
        return self.save(board, boxes, label.false_calls, revision, author, label.note, unseen)

    def saved_over(self, board: Board, revision: int, author: str) -> Label | None:
        """The board's latest label, if this author saved it in place of that revision."""
        latest, before, *_ = *self._store.labels.history(board.id or 0), None, None
        follows = (before.revision if before else 0) == revision
        return latest if latest and follows and latest.author == author else None

    def undo(self, board: Board, revision: int, author: str) -> None:
        """Take back the latest label, with what it did to the queue and to the good boards."""
        undone, before, *_ = *self._store.labels.history(board.id or 0), None, None
        if undone is None or undone.revision != revision:
            raise LabelConflict
        undo = Label(author, time.time(), Boxes.of(), undo=True)
        with self._announcing(board):
            message = self._message(board, before, undo)
            retired = self._store.labels.undo(board, revision, undo, message)
        for product in self._store.good_boards.added_since(board.image_hash, undone.time):
            self._good_boards.remove(product, board.image_hash, author)
        for product, name in retired.items():
            with suppress(DataError):  # the product is gone, or has no room for a good board
                data = read_bytes(self._store.images.path(board.image or ""))
                self._good_boards.add(product, data, name, author)

    def _message(self, board: Board, label: Label | None, act: Label) -> OutboxMessage | None:
        """The decision for the plant. `label` will stand for this picture once `act` is stored."""
        is_news = any(one and one.decides for one in (label, self.latest(board)))
        if board.verdict == "imported" or not is_news:
            return None
        rows = self._store.boards.views_of(board)
        views = [(row, label if row.id == board.id else self.latest(row)) for row in rows]
        earlier = [one for row in rows for one in self._store.labels.log(row.id or 0)]
        decision = Decision(
            *outcome(views),
            time=act.time,
            author=act.author,
            note=label.note if label else "",
            correction=any(one.decides for one in earlier),
            withdrawn=not any(one and one.decides for _, one in views),
        )
        return self._outputs.outbox_message(rows[0], decision)

    @contextmanager
    def _announcing(self, board: Board) -> Iterator[None]:
        was_good_board = self._store.good_boards.includes(board.image_hash)
        yield
        if was_good_board:  # a label with a defect has just taken it out of the good boards
            self._teacher.wake()
        self._events.publish("alerts", {})
        self._outputs.state_changed()
