"""The backup file: a zip of the state folder under `state/`, and `backup.json` to describe it."""

import json
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel, Field

from fileio.atomic import commit_file
from service.errors import ServiceError

FORMAT_VERSION = 1
MANIFEST = "backup.json"
_STATE = PurePosixPath("state")
_COMPRESSIBLE = (".db", ".json")


class BackupManifest(BaseModel):
    """The content of `backup.json`."""

    format_version: int = FORMAT_VERSION
    service: Literal["agent", "aggregator"]
    name: str
    software: str = version("fedaoi")
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    files: int = 0


class BackupWriter:
    """Adds files to a backup that is being written."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def add(self, path: Path, name: Path) -> bool:
        """Add a file to the backup. False for a file that the service has removed meanwhile."""
        method = zipfile.ZIP_DEFLATED if name.suffix in _COMPRESSIBLE else zipfile.ZIP_STORED
        try:
            self._archive.write(path, _STATE / name, method, compresslevel=1)
        except FileNotFoundError:
            return False
        return True


@contextmanager
def writing(out: Path, scratch: Path, manifest: BackupManifest) -> Iterator[BackupWriter]:
    """Write a backup. `out` appears whole or not at all, and only its owner may read it."""
    draft = scratch / "draft.zip"
    draft.touch(0o600)
    with zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive:
        yield BackupWriter(archive)
        manifest.files = len(archive.infolist())
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
    commit_file(draft, out)


class BackupReader:
    """An open backup, whose manifest has been checked."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._path, self._archive = path, archive
        self._entries = [entry for entry in archive.infolist() if entry.filename != MANIFEST]
        self.manifest = self._read_manifest()
        self.size = sum(entry.file_size for entry in self._entries)

    def _read_manifest(self) -> BackupManifest:
        try:
            fields = json.loads(self._archive.read(MANIFEST))
            if fields["format_version"] > FORMAT_VERSION:
                raise ServiceError(f"{self._path}: a newer fedaoi made this. Upgrade fedaoi")
            manifest = BackupManifest.model_validate(fields)
        except (KeyError, TypeError, ValueError):
            raise ServiceError(f"{self._path}: not a backup that fedaoi made") from None
        if manifest.files != len(self._entries):
            raise zipfile.BadZipFile(f"it has {len(self._entries)} of its {manifest.files} files")
        return manifest

    def extract(self, folder: Path) -> None:
        """Write the state folder's files into `folder`."""
        for entry in self._entries:
            name = PurePosixPath(entry.filename)
            if _STATE not in name.parents or ".." in name.parts:
                raise zipfile.BadZipFile(f"{entry.filename!r} lies outside the state folder")
            path = folder / name.relative_to(_STATE)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(entry.external_attr >> 16 & 0o644 | 0o600)
            with self._archive.open(entry) as source, path.open("wb") as file:
                shutil.copyfileobj(source, file)


@contextmanager
def reading(path: Path) -> Iterator[BackupReader]:
    """Open a backup. Each file is checked against its checksum as it is extracted."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield BackupReader(path, archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise ServiceError(f"{path}: damaged, or not a backup: {error}") from None
