"""What the plant is told of a board once a person has looked at it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agent.board import Board
from agent.store.label_rows import Label


@dataclass(frozen=True)
class Decision:
    """A person's finding on a whole board, however many views it has."""

    passed: bool
    defects: list[dict[str, Any]]
    time: float
    author: str
    note: str
    correction: bool
    withdrawn: bool
    """No label stands any more, and this is the station's own verdict again."""


def outcome(views: Sequence[tuple[Board, Label | None]]) -> tuple[bool, list[dict[str, Any]]]:
    """Whether the board is good, and its defects.

    A view keeps its own verdict until it has a label that decides.
    """
    passed, defects = True, list[dict[str, Any]]()
    for board, latest in views:
        label = latest if latest and latest.decides else None
        view = {"view": board.view} if board.view else {}
        found = (
            [box | view for box in label.boxes.to_json()] if label else board.described_defects()
        )
        defects += found
        # A view that was not inspected may lack its picture, so no label can pass it.
        unseen = board.verdict not in ("pass", "fail") and (not label or bool(board.view))
        passed &= not (found or unseen)
    return passed, defects
