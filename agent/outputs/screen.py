"""The output that feeds the operator's screen."""

from collections.abc import Callable
from typing import Any

from agent.board import Board
from agent.outputs.events import EventStream
from agent.outputs.output import Output
from agent.store import Store


class ScreenOutput(Output):
    """Sends verdicts and the station's state to open pages, and keeps what a new page needs."""

    def __init__(
        self, store: Store, events: EventStream, state: Callable[[], dict[str, Any]]
    ) -> None:
        self._events = events
        self._state = state
        totals = store.quality.totals()
        self.boards_inspected = (
            totals["passed"] + totals["failed"] + totals["errors"] + totals["skipped"]
        )
        self.last_board = store.boards.latest()

    def publish(self, board: Board) -> None:
        self.last_board = board
        self.boards_inspected += 1
        self._events.publish("board", board.to_json())

    def state_changed(self) -> None:
        self._events.publish("state", self._state())
