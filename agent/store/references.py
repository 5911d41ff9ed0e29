"""The versions of each product's reference. Every record lasts; only files in use are kept."""

import json
import sqlite3
from collections import deque
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from agent.store.products import Outline, Zone
from service.database import Database

FOLDER = "references"
_JOBS_AT_ONCE = 3


@dataclass(frozen=True)
class TaughtBoard:
    """What teaching made of one good board."""

    sha256: str
    name: str
    unusual: bool
    problem: str
    """Why it was left out; empty if it was used."""
    confirmed: bool = False
    places: tuple[Zone, ...] = ()
    """Where it is unlike the other boards, in its own picture."""


@dataclass(frozen=True)
class ReferenceVersion:
    """One result of teaching a product."""

    product: str
    id: str
    time: float
    model: str
    inputs: str
    """A fingerprint of what it was taught from. When the product's differs, teaching is due."""
    outline: Outline
    boards: tuple[TaughtBoard, ...]


def reference_path(state_dir: Path, reference_id: str) -> Path:
    """The file that `models.reference.Reference.open` reads."""
    return state_dir / FOLDER / f"{reference_id}.reference"


def variation_path(state_dir: Path, reference_id: str) -> Path:
    """The map of what varies. It is kept apart, so that a page need not load the reference."""
    return state_dir / FOLDER / f"{reference_id}.jpg"


def add_version(connection: sqlite3.Connection, version: ReferenceVersion) -> None:
    """Record a version, as part of a larger transaction.

    Teaching the same boards again gives the same id, which then keeps its first time.
    """
    values = asdict(version)
    connection.execute(
        """INSERT INTO reference_versions
           VALUES (:product, :id, :time, :model, :inputs, :outline, :boards)
           ON CONFLICT DO UPDATE SET inputs = :inputs, outline = :outline, boards = :boards""",
        values | {name: json.dumps(values[name]) for name in ("outline", "boards")},
    )


class References:
    """The records of all versions, and the folder with the files of those in use."""

    def __init__(self, database: Database, state_dir: Path) -> None:
        self._database = database
        self._folder = state_dir / FOLDER
        self._lent: deque[Collection[str | None]] = deque(maxlen=_JOBS_AT_ONCE)

    def get(self, product: str, reference_id: str | None) -> ReferenceVersion | None:
        """The record of one version, if there is one."""
        sql = "SELECT * FROM reference_versions WHERE product = ? AND id = ?"
        return next(map(_version, self._database.read(sql, (product, reference_id))), None)

    def of(self, product: str, limit: int) -> list[ReferenceVersion]:
        """A product's versions, newest first."""
        sql = "SELECT * FROM reference_versions WHERE product = ? ORDER BY rowid DESC LIMIT ?"
        return [_version(row) for row in self._database.read(sql, (product, limit))]

    def lend(self, reference_ids: Collection[str | None]) -> None:
        """Keep these files for a job that is about to start, until later jobs have followed it."""
        self._lent.append(reference_ids)

    def sweep(self, in_use: Collection[str | None]) -> None:
        """Delete the files of all other versions. Teaching must not be running."""
        kept = set(in_use).union(*self._lent.copy())
        for path in self._folder.glob("*"):
            if path.stem not in kept:
                path.unlink()


_BOARDS = TypeAdapter(tuple[TaughtBoard, ...])


def _version(row: sqlite3.Row) -> ReferenceVersion:
    outline = tuple((x, y) for x, y in json.loads(row["outline"]))
    boards = _BOARDS.validate_json(row["boards"])
    return ReferenceVersion(
        row["product"], row["id"], row["time"], row["model"], row["inputs"], outline, boards
    )
