"""All that the aggregator must not forget. Each step of a round is saved in one transaction."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from federation.gate import Finding, Shortfall, Streak
from federation.wire.messages import (
    Answer,
    Blob,
    ModelFiles,
    News,
    Order,
    Outcome,
    Release,
    Standing,
    Status,
)
from service.database import Database

KEEP_ROUNDS = 1000
MIGRATIONS = [
    """
    CREATE TABLE state (id INTEGER PRIMARY KEY CHECK (id = 1), json TEXT NOT NULL);
    CREATE TABLE rounds (number INTEGER PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE releases (sequence INTEGER PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE sites (name TEXT PRIMARY KEY, seen REAL NOT NULL, json TEXT NOT NULL);
    """
]


class Part(BaseModel):
    """One site's update, or its ballot."""

    standing: Standing = "awaited"
    reason: str = ""
    answer: Answer | None = None
    correction: Blob | None = None
    share: float = 0.0


class Accuracy(BaseModel):
    """By class: the hold-out's defects, and each model's AP50."""

    defects: dict[str, int]
    candidate: dict[str, float]
    release: dict[str, float]


class Round(BaseModel):
    number: int
    trigger: str
    strategy: str
    order: Order
    phase: Literal["training", "exporting", "judging", "ended"] = "training"
    opened: float = Field(default_factory=time.time)
    ended: float | None = None
    updates: dict[str, Part] = {}
    ballots: dict[str, Part] = {}
    label_revisions: dict[str, int] = {}
    set_aside: dict[str, str] = {}
    candidate: ModelFiles | None = None
    accuracy: dict[str, Accuracy] = {}
    pooled: Accuracy | None = None
    outcome: Outcome | None = None
    reason: str = ""
    release: int | None = None
    bytes_received: int = 0
    bytes_sent: int = 0

    @property
    def parts(self) -> dict[str, Part]:
        """Those of the present phase."""
        return {"training": self.updates, "judging": self.ballots}.get(self.phase, {})

    def news_for(self, site: str) -> News:
        part = self.updates.get(site)
        return News(
            round=self.number,
            outcome=self.outcome,
            update=part.standing if part else None,
            reason=part.reason[:500] if part else "",
        )


class Released(BaseModel):
    message: Release
    classes: tuple[str, ...]
    reason: str
    round: int | None = None
    previous: int | None = None
    """Where a rollback goes by default. It skips releases that were themselves rolled back."""
    time: float = Field(default_factory=time.time)


class Waiting(BaseModel):
    """A candidate that a person must approve."""

    model: ModelFiles
    round: int
    finding: Finding


class HeadFiles(BaseModel):
    weights: Blob
    memory: Blob | None = None
    controls: dict[str, Answer] = {}
    lineage: int = 0


class CatchUp(BaseModel):
    """After a restore, sites may have seen numbers that these records have lost."""

    release: int
    round: int
    """Where the records stood."""
    heard: tuple[str, ...] = ()
    """The sites that have said since then how far they got."""


class State(BaseModel):
    architecture: str
    classes: tuple[str, ...]
    scale: float
    strategy: str = ""
    head: HeadFiles
    shortfall: Shortfall = Shortfall()
    streak: Streak = Streak()
    waiting: Waiting | None = None
    candidates: int = 0
    label_marks: dict[str, int] = {}
    """Each site's label revision at the last round that moved the head."""
    round_requested: bool = False
    classes_requested: tuple[str, ...] = ()
    catch_up: CatchUp | None = None
    lost_release: int = 0
    lost_round: int = 0
    """The highest of those numbers. New ones start above them."""

    def blobs(self, release: Released) -> list[Blob]:
        """The files that must be kept between rounds."""
        named = [
            self.head.weights,
            self.head.memory,
            *(answer.blob for answer in self.head.controls.values()),
            *release.message.model.files.values(),
            *(self.waiting.model.files.values() if self.waiting else ()),
        ]
        return [blob for blob in named if blob]


class Records:
    """Another process may open these to read while the aggregator runs."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._database = Database(state_dir / "aggregator.db", MIGRATIONS)

    def checked(self) -> AbstractContextManager[None]:
        return self._database.checked()

    def state(self) -> State | None:
        text = self._database.value("SELECT json FROM state")
        return State.model_validate_json(text) if text else None

    def rounds(self, limit: int = KEEP_ROUNDS) -> list[Round]:
        """Newest first."""
        rows = self._database.read("SELECT json FROM rounds ORDER BY number DESC LIMIT ?", [limit])
        return [Round.model_validate_json(row[0]) for row in rows]

    def releases(self, limit: int = -1) -> list[Released]:
        """Newest first."""
        query = "SELECT json FROM releases ORDER BY sequence DESC LIMIT ?"
        return [Released.model_validate_json(row[0]) for row in self._database.read(query, [limit])]

    def release_folder(self, sequence: int) -> Path:
        return self._state_dir / "releases" / str(sequence)

    def sites(self) -> dict[str, tuple[float, Status]]:
        rows = self._database.read("SELECT name, seen, json FROM sites")
        return {name: (seen, Status.model_validate_json(text)) for name, seen, text in rows}

    def save(self, state: State, *changed: Round | Released) -> None:
        with self._database.write() as connection:
            connection.execute("REPLACE INTO state VALUES (1, ?)", [state.model_dump_json()])
            for record in changed:
                text = record.model_dump_json()
                if isinstance(record, Released):
                    row = record.message.sequence, text
                    connection.execute("INSERT INTO releases VALUES (?, ?)", row)
                    continue
                connection.execute("REPLACE INTO rounds VALUES (?, ?)", (record.number, text))
                oldest = record.number - KEEP_ROUNDS
                connection.execute("DELETE FROM rounds WHERE number <= ?", [oldest])

    def save_sites(self, sites: Mapping[str, tuple[float, Status]]) -> None:
        rows = [(name, seen, status.model_dump_json()) for name, (seen, status) in sites.items()]
        with self._database.write(durable=False) as connection:
            connection.executemany("REPLACE INTO sites VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()
