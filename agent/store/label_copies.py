"""A second copy of every label, with its board, in a small file of its own.

A backup is always older than the last label. These files bring back the rest.
"""

import json
import logging
from pathlib import Path
from typing import Any

from agent.board import Board
from agent.store.boards import board_from_values, values_of
from fileio.atomic import write_atomically
from service.errors import ServiceError

log = logging.getLogger(__name__)

FORMAT_VERSION = 2

Values = dict[str, Any]


def copy_name(uid: str, labelled_at: float) -> str:
    """The file name of one label's copy."""
    return f"{uid}-{labelled_at:.6f}.json"


class LabelCopies:
    """The folder of copies."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self) -> set[str]:
        """The file names of all copies."""
        return {path.name for path in self._folder.glob("*.json")}

    def write(self, name: str, board: Board, label: Values) -> None:
        """Write a copy. A failure is only logged, as the next start copies it from the database."""
        content = {"format_version": FORMAT_VERSION, "board": values_of(board), "label": label}
        try:
            write_atomically(self._folder / name, json.dumps(content).encode(), 0o640)
        except OSError as error:
            log.warning("A label has no second copy yet: %s", error.strerror)

    def read(self, name: str) -> tuple[Board, Values] | None:
        """A copy's board and label columns, or None if the file is damaged."""
        path = self._folder / name
        try:
            content = json.loads(path.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise ServiceError(f"{path}: a newer fedaoi wrote this. Upgrade fedaoi")
            board, label = board_from_values(content["board"]), content["label"]
            return board, _from_format_1(board, label) if content["format_version"] == 1 else label
        except (OSError, ValueError, KeyError, TypeError):
            log.warning("%s cannot be read, and is left out", path)
            return None


def _from_format_1(board: Board, label: Values) -> Values:
    """The columns of today. Format 1 kept unseen calls among the boxes, with a score under 1."""
    boxes = json.loads(label["boxes"])
    unseen = [box for box in boxes if box.get("confidence", 1) < 1 and board.verdict != "imported"]
    return label | {
        "annotated_classes": label["covered"],
        "undo": label.get("undo", 0),
        "boxes": json.dumps([box for box in boxes if box not in unseen]),
        "unseen_calls": json.dumps(unseen),
    }
