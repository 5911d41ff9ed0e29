"""Small state files that are replaced whole."""

import logging
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from federation.errors import FederationError
from federation.wire.blobs import commit_file

log = logging.getLogger(__name__)


class VersionedState(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1


Kind = TypeVar("Kind", bound=VersionedState)


def read_state(path: Path, kind: type[Kind]) -> Kind:
    """Raises `FederationError` for a newer format, and `ValidationError` for damage."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        if any(each["loc"] == ("format_version",) for each in error.errors()):
            raise FederationError(f"{path}: a newer fedaoi wrote this. Upgrade fedaoi") from None
        raise


class StateFile(Generic[Kind]):
    """`value` changes only once the disk has. A damaged file is kept aside, and said so."""

    def __init__(self, path: Path, empty: Kind) -> None:
        self._path = path
        self.value = empty
        self.damaged = False
        try:
            self.value = read_state(path, type(empty))
        except FileNotFoundError:
            pass
        except ValidationError:
            kept = path.replace(path.with_suffix(".damaged"))
            log.error("%s was damaged; it is kept as %s", path, kept.name)
            self.damaged = True

    def change(self, **fields: object) -> None:
        self.save(self.value.model_copy(update=fields))

    def save(self, value: Kind) -> None:
        partial = self._path.with_suffix(".part")
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(value.model_dump_json(), "utf-8")
        commit_file(partial, self._path)
        self.value = value
