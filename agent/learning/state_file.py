"""Small state files that are replaced whole."""

import logging
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from service.errors import ServiceError
from service.files import write_atomically

log = logging.getLogger(__name__)


class VersionedState(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1


Kind = TypeVar("Kind", bound=VersionedState)


class StateFile(Generic[Kind]):
    """`value` changes only once the disk has. A damaged file is kept aside, and said so."""

    def __init__(self, path: Path, empty: Kind) -> None:
        self._path = path
        self.value = empty
        self.damaged = False
        try:
            self.value = empty.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            pass
        except ValidationError as error:
            if error.errors()[0]["loc"] == ("format_version",):
                raise ServiceError(f"{path}: a newer fedaoi wrote this. Upgrade fedaoi") from None
            kept = path.replace(path.with_suffix(".damaged"))
            log.error("%s was damaged; it is kept as %s", path, kept.name)
            self.damaged = True

    def change(self, **fields: object) -> None:
        value = self.value.model_copy(update=fields)
        write_atomically(self._path, value.model_dump_json(indent=1).encode())
        self.value = value
