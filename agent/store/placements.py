"""The parts' places from pick-and-place files. Named by content, so versions can share them."""

import json
from collections.abc import Sequence
from pathlib import Path

from agent.store.images import content_hash
from boards.errors import DataError
from boards.pick_and_place import Placement
from fileio.atomic import write_atomically

FORMAT_VERSION = 1
_FOLDER = "placements"


def add_placements(state_dir: Path, parts: Sequence[Placement]) -> str:
    """Store the parts, and return the name for `stored_placements`."""
    data = json.dumps({"format_version": FORMAT_VERSION, "parts": parts}).encode()
    name = f"{content_hash(data)[:16]}.json"
    write_atomically(state_dir / _FOLDER / name, data)
    return name


def stored_placements(state_dir: Path, name: str | None) -> list[Placement]:
    """Read stored parts, or none for no name. Raises `DataError` for a lost or damaged file."""
    if not name:
        return []
    try:
        content = json.loads((state_dir / _FOLDER / name).read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise DataError("a newer fedaoi stored the pick-and-place file. Upgrade fedaoi")
        return [Placement(*row) for row in content["parts"]]
    except (OSError, ValueError, KeyError, TypeError):
        raise DataError("the pick-and-place file is lost or damaged; upload it again") from None
