"""Small state files in JSON, which carry a format version and are replaced whole."""

import logging
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from fileio.atomic import write_atomically
from fileio.background_loop import BackgroundLoop
from fileio.errors import NewerFormatError

log = logging.getLogger(__name__)


class VersionedState(BaseModel):
    """The content of a state file. A subclass adds the fields."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1


Kind = TypeVar("Kind", bound=VersionedState)


def read_state(path: Path, kind: type[Kind]) -> Kind:
    """Read a state file. Raises `NewerFormatError`, or `ValidationError` for damage."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        if any(each["loc"] == ("format_version",) for each in error.errors()):
            raise NewerFormatError(f"{path}: a newer fedaoi wrote this. Upgrade fedaoi") from None
        raise


class StateFile(Generic[Kind]):
    """A value that outlives a restart. `value` changes only once the disk has.

    A missing file gives `empty`. So does a damaged one, which is logged and kept aside.
    """

    def __init__(self, path: Path, empty: Kind) -> None:
        self._path = path
        self.value = empty
        self.damaged = False
        self._load()

    def change(self, **fields: object) -> None:
        self.save(self.value.model_copy(update=fields))

    def save(self, value: Kind) -> None:
        self._write(value)
        self.value = value

    def _load(self) -> None:
        try:
            self.value = read_state(self._path, type(self.value))
        except FileNotFoundError:
            pass
        except ValidationError:
            kept = self._path.replace(self._path.with_suffix(".damaged"))
            log.error("%s was damaged; it is kept as %s", self._path, kept.name)
            self.damaged = True

    def _write(self, value: Kind) -> None:
        write_atomically(self._path, value.model_dump_json().encode(), 0o640)


class BackgroundStateFile(StateFile[Kind], BackgroundLoop):
    """A `StateFile` for the inspection path, which must neither wait for the disk nor fail with it.

    `value` changes at once. A thread writes it, and tries again while the disk refuses.
    """

    def __init__(self, path: Path, empty: Kind) -> None:
        StateFile.__init__(self, path, empty)
        BackgroundLoop.__init__(self, path.stem, self._write_if_stale)
        self._is_stale = False

    def save(self, value: Kind) -> None:
        self.value = value
        self._is_stale = True
        self.wake()

    def _load(self) -> None:
        try:
            super()._load()
        except OSError as error:
            log.warning("%s cannot be read, so its content is lost: %s", self._path, error.strerror)

    def _write_if_stale(self) -> None:
        if self._is_stale:
            self._is_stale = False
            try:
                self._write(self.value)
            except OSError:  # the station's disk alarm reports this
                self._is_stale = True
