"""Saving a technician's label, and telling everything that depends on it."""

from agent.inspection.board import Board
from agent.inspection.teacher import Teacher
from agent.monitoring.events import EventStream
from agent.outputs.output import Outputs
from agent.store import Store
from agent.store.labels import Label


class Labeller:
    """The one way in which a running station takes a label."""

    def __init__(
        self, store: Store, teacher: Teacher, outputs: Outputs, events: EventStream
    ) -> None:
        self._store = store
        self._teacher = teacher
        self._outputs = outputs
        self._events = events

    def save(self, board: Board, label: Label, base_revision: int) -> Label:
        """The label as stored. Raises `LabelConflict` if `base_revision` is not the latest."""
        inspected = board.verdict != "imported"
        message = self._outputs.outbox_message(board, label) if inspected else None
        was_good_board = self._store.good_boards.includes(board.image_hash)
        label = self._store.labels.save(board, label, base_revision, message)
        if was_good_board:  # a label with a defect has just taken it out of the good boards
            self._teacher.wake()
        self._events.publish("alerts", {})
        self._outputs.state_changed()
        return label
