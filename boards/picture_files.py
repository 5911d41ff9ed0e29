"""Finding the pictures in a folder."""

from collections.abc import Iterator
from pathlib import Path

from boards.images import IMAGE_SUFFIXES, OTHER_PICTURE_SUFFIXES


def pictures_below(folder: Path, visited: set[Path] | None = None) -> Iterator[Path]:
    """In order of name. A folder that cannot be listed comes out as itself, to get an error."""
    visited = set() if visited is None else visited
    visited.add(folder.resolve())
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError:
        yield folder
        return
    for entry in entries:
        if entry.is_dir():
            yield from () if entry.resolve() in visited else pictures_below(entry, visited)
        elif entry.suffix.lower() in IMAGE_SUFFIXES | OTHER_PICTURE_SUFFIXES:
            yield entry
