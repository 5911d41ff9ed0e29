"""State files whose keys were renamed in format 2."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import model_validator

from fileio.state_file import VersionedState


class RenamedState(VersionedState):
    """A state of format 2, to which a file of format 1 is migrated as it is opened."""

    renamed_keys: ClassVar[Mapping[str, str]]
    """For each key of format 1 that has changed, its new name."""

    format_version: Literal[2] = 2  # type: ignore[assignment]

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        if not isinstance(stored, dict) or stored.get("format_version", 1) != 1:
            return stored
        renamed = {cls.renamed_keys.get(key, key): value for key, value in stored.items()}
        return renamed | {"format_version": 2}
