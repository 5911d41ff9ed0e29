"""What technicians found on a board, as lists and records show it beside the station's verdict."""

from typing import Any

from agent.board import Board
from agent.labelling.decisions import outcome
from agent.store import Store


def finding_on(store: Store, board: Board) -> dict[str, Any] | None:
    """Sum up the labels that stand on all of a board's views. It is None if there are none.

    `state` is `defective`, `good`, or `open` while a call or a view has not been looked at.
    """
    views = [
        (view, next(iter(store.labels.history(view.id or 0)), None) if view.revision else None)
        for view in store.boards.views_of(board)
    ]
    if not (labels := [label for _, label in views if label]):
        return None
    defects = [name for label in labels for name in label.boxes.labels]
    passed, _ = outcome(views)
    return {
        "state": "defective" if defects else "good" if passed else "open",
        "defects": defects,
        "authors": list(dict.fromkeys(label.author for label in labels)),
    }
