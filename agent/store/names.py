"""The names that people gave to faults here, and what became of each.

A rename rewrites nothing. The old name gets a successor, and is read as that from then on.
"""

import sqlite3
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Literal

from agent.store.changes import record_change
from boards.boxes import Boxes
from service.database import Database

ProposalState = Literal["proposed", "sent", "declined", "taken"]
"""`sent` waits for the fleet's answer. `taken` has been made a class, alone or by the fleet."""

Successors = Mapping[str, str | None]


def note_new_names(connection: sqlite3.Connection, names: Iterable[str]) -> None:
    """Add names, in the transaction that stores the first label with them."""
    connection.executemany("INSERT OR IGNORE INTO names (name) VALUES (?)", zip(names))


class Names:
    """The names table. Successors are held in memory, as every verdict needs them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._successors: dict[str, str] | None = None

    @property
    def successors(self) -> dict[str, str]:
        """The next name of each that was renamed or merged."""
        return self.load() if self._successors is None else self._successors

    def load(self) -> dict[str, str]:
        """Read `successors` now, so that no verdict has to."""
        sql = "SELECT name, successor FROM names WHERE successor IS NOT NULL"
        self._successors = dict(map(tuple, self._database.read(sql)))
        return self._successors

    def current(self, name: str) -> str:
        """What a name is called today."""
        successors = self.successors
        for _ in successors:
            name = successors.get(name, name)
        return name

    def renamed(self, boxes: Boxes) -> Boxes:
        """The boxes under today's names."""
        return replace(boxes, labels=tuple(map(self.current, boxes.labels)))

    def spellings(self, name: str) -> list[str]:
        """Today's name, and then all that it has replaced."""
        name = self.current(name)
        return [name, *(former for former in self.successors if self.current(former) == name)]

    def class_for(self, name: str, classes: Collection[str]) -> str | None:
        """The one of a model's classes that a name stands for, if any does."""
        return next((one for one in self.spellings(name) if one in classes), None)

    def states(self) -> dict[str, ProposalState]:
        """The state of each name that was made up here and is still in use."""
        sql = "SELECT name, state FROM names WHERE successor IS NULL ORDER BY name"
        return dict(map(tuple, self._database.read(sql)))

    def boards_labelled(self, name: str) -> int:
        """The number of boards whose latest label has this name."""
        spellings = self.spellings(name)
        marks = ", ".join("?" * len(spellings))
        sql = f"SELECT count(DISTINCT board_id) FROM labelled_boxes WHERE label IN ({marks})"
        return int(self._database.value(sql, spellings))

    def in_labels(self) -> set[str]:
        """Every name that some board's latest label has."""
        rows = self._database.read("SELECT DISTINCT label FROM labelled_boxes")
        return {self.current(label) for (label,) in rows}

    def number_keys(self) -> dict[int, str]:
        """Today's name for each of Label's number keys that has been given one."""
        rows = self._database.read("SELECT key, name FROM number_keys")
        return {key: self.current(name) for key, name in rows}

    def assign_keys(self, names: Mapping[int, str]) -> None:
        """Give these number keys these names."""
        with self._database.write() as connection:
            connection.executemany("REPLACE INTO number_keys VALUES (?, ?)", names.items())

    def set_state(self, name: str, state: ProposalState, author: str) -> None:
        """Move a proposal on, and record that."""
        with self._database.write() as connection:
            note_new_names(connection, [name])
            sql = "SELECT state FROM names WHERE name = ?"
            if (before := connection.execute(sql, (name,)).fetchone()[0]) != state:
                connection.execute("UPDATE names SET state = ? WHERE name = ?", (state, name))
                record_change(connection, author, "proposal", name, before, state)

    def set_successors(self, subject: str, successors: Successors, author: str) -> int:
        """Rename, and return the change's id. No name may lead back to itself."""
        before = {name: self.successors.get(name) for name in successors}
        with self._database.write() as connection:
            note_new_names(connection, [*successors, *filter(None, successors.values())])
            sql = "UPDATE names SET successor = ?2 WHERE name = ?1"
            connection.executemany(sql, successors.items())
            change = record_change(connection, author, "name", subject, before, successors)
        self.load()
        return change
