"""Copies a state folder that is in use, in an order that leaves the copy consistent."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from agent.config import AgentConfig
from agent.store import references
from aggregator.records import Records
from fedaoi.backup import databases
from fedaoi.backup.archive import BackupManifest, BackupWriter, writing
from fedaoi.backup.scratch import scratch_folder
from fedaoi.services import ServiceConfig, database_of, name_of, service_of
from service.errors import ServiceError
from service.lifecycle import LOCK

TRIES = 5
_TRANSIENT = {LOCK, ".incoming", "overflow", "reserve", "scratch", "trial"}
_SIDE_FILES = ("-wal", "-shm", "-journal", ".part", ".tmp", ".sock")


def back_up(config: ServiceConfig, out: Path, labelled_only: bool = False) -> BackupManifest:
    """Write a backup to `out`. With `labelled_only`, other boards' images are left out."""
    state_dir = config.state_dir
    if not database_of(config).exists():
        raise ServiceError(f"{state_dir}: nothing to back up, as the service has never run there")
    if out.exists():
        raise ServiceError(f"{out}: exists already")
    if not out.parent.is_dir():
        raise ServiceError(f"{out.parent}: no such folder")
    if out.resolve().is_relative_to(state_dir.resolve()):
        raise ServiceError(f"{out}: lies inside the folder that it would back up")
    manifest = BackupManifest(service=service_of(config), name=name_of(config))
    try:
        with (
            scratch_folder(out.parent, f"backup-{manifest.name}") as scratch,
            writing(out, scratch, manifest) as archive,
        ):
            staged = scratch / "state"
            if isinstance(config, AgentConfig):
                _station(state_dir, staged, archive, labelled_only)
            else:
                _aggregator(state_dir, staged)
            for name in _files(staged):
                archive.add(staged / name, name)
    except OSError as error:
        raise ServiceError(f"{error.filename or out}: {error.strerror}") from None
    return manifest


def _files(folder: Path) -> Iterator[Path]:
    def unless_gone(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for parent, folders, files in os.walk(folder, onerror=unless_gone, followlinks=True):
        folders[:] = sorted(filter(_is_persistent, folders))
        yield from (
            Path(parent, name).relative_to(folder) for name in filter(_is_persistent, files)
        )


def _is_persistent(name: str) -> bool:
    return name not in _TRANSIENT and not name.endswith(_SIDE_FILES)


def _stage(folder: Path, staged: Path) -> None:
    """Copy a folder's lasting files, apart from the databases."""
    for name in _files(folder):
        if name.suffix != ".db":
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copy2(folder / name, staged / name)


def _snapshot_databases(state_dir: Path, staged: Path) -> None:
    staged.mkdir(exist_ok=True)
    for path in state_dir.glob("*.db"):
        databases.snapshot(path, staged / path.name)


def _station(state_dir: Path, staged: Path, archive: BackupWriter, labelled_only: bool) -> None:
    """Models name labels and labels name images, so they are taken in that order."""
    _stage_learning(state_dir / "learning", staged / "learning")
    _stage_references(state_dir, staged)
    with databases.opened(staged / "station.db") as copy, copy:
        sql = "SELECT image, id FROM boards WHERE image IS NOT NULL AND revision = 0"
        unlabelled = dict(copy.execute(sql).fetchall())
        absent = _named(copy, "good_boards", "image")
        for name in _files(state_dir):
            if name.parts[0] in ("learning", references.FOLDER) or name.suffix == ".db":
                continue
            wanted = not (labelled_only and str(name) in unlabelled)
            if wanted and archive.add(state_dir / name, name):
                unlabelled.pop(str(name), None)
                absent.discard(str(name))
        # Boards whose image is not in the backup are marked as clean-up would mark them.
        copy.executemany(
            "UPDATE boards SET image = NULL, priority = NULL WHERE id = ?",
            [(board_id,) for board_id in unlabelled.values()],
        )
        for image in absent:  # somebody removed this good board while the backup ran
            copy.execute("DELETE FROM good_boards WHERE image = ?", (image,))


def _stage_references(state_dir: Path, staged: Path) -> None:
    """The databases, with the references that they name. Teaching may replace one meanwhile.

    A reference that is missing on every try does not stop the backup: it can be taught again.
    """
    for _ in range(TRIES):
        _snapshot_databases(state_dir, staged)
        _stage(state_dir / references.FOLDER, staged / references.FOLDER)
        with databases.opened(staged / "station.db") as copy:
            in_use = _named(copy, "products", "reference")
        if all(references.reference_path(staged, name).exists() for name in in_use):
            return


def _named(copy: sqlite3.Connection, table: str, column: str) -> set[str]:
    """A column's values. A station that has not run since an upgrade may lack the column."""
    if not copy.execute(
        "SELECT 1 FROM pragma_table_info(?) WHERE name = ?", (table, column)
    ).fetchone():
        return set()
    return {value for (value,) in copy.execute(f"SELECT {column} FROM {table}") if value}


def _stage_learning(folder: Path, staged: Path) -> None:
    """Learning deletes a model only after changing its records, so copy until those hold still."""

    def records() -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in folder.glob("*.json")}

    for _ in range(TRIES):
        before = records()
        _stage(folder, staged)
        if records() == before:
            return
        shutil.rmtree(staged)
    raise ServiceError(f"{folder}: its models kept changing; try again")


def _aggregator(state_dir: Path, staged: Path) -> None:
    """Files are written before the database names them, but a round's end may sweep them."""
    for _ in range(TRIES):
        _snapshot_databases(state_dir, staged)
        _stage(state_dir, staged)
        if not (missing := _missing_blobs(staged)):
            return
        shutil.rmtree(staged)
    raise ServiceError(f"{state_dir / missing[0]}: is missing, so the backup would not be whole")


def _missing_blobs(staged: Path) -> list[Path]:
    with closing(Records(staged)) as records:
        state, releases = records.state(), records.releases(1)
    needed = [Path("blobs", blob.sha256) for blob in state.blobs(releases[0])] if state else []
    return [name for name in needed if not (staged / name).exists()]
