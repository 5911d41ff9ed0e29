"""Finding the pictures in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from boards.images import IMAGE_SUFFIXES, OTHER_PICTURE_SUFFIXES

_PICTURE_SUFFIXES = IMAGE_SUFFIXES | OTHER_PICTURE_SUFFIXES
_SYSTEM_NAMES = frozenset(
    {
        *("$recycle.bin", "recycler", "system volume information", "dfsrprivate"),  # Windows
        *("__macosx", "network trash folder", "temporary items"),  # macOS
        *("@eadir", "@tmp", "@sharesnap", "#recycle", "#snapshot"),  # Synology
        *("@recycle", "@recently-snapshot", "@__thumb"),  # QNAP
        *("~snapshot", "~snapsrv", "lost+found", "__pycache__"),
    }
)
_SYSTEM_PREFIXES = (".", "~$", "@gmt-")


def is_system_name(name: str) -> bool:
    """Whether a file or folder is hidden, or holds a share's thumbnails, snapshots or rubbish."""
    name = name.lower()
    return name.startswith(_SYSTEM_PREFIXES) or name in _SYSTEM_NAMES


def is_picture_name(name: str) -> bool:
    """Whether a file is named like a picture, in a format that can be read or not."""
    return os.path.splitext(name)[1].lower() in _PICTURE_SUFFIXES  # noqa: PTH122


def pictures_below(folder: Path, visited: set[Path] | None = None) -> Iterator[Path]:
    """In order of name. A folder that cannot be listed comes out as itself, to get an error."""
    visited = set() if visited is None else visited
    visited.add(folder.resolve())
    try:
        entries = sorted(entry for entry in folder.iterdir() if not is_system_name(entry.name))
    except OSError:
        yield folder
        return
    for entry in entries:
        if entry.is_dir():
            yield from () if entry.resolve() in visited else pictures_below(entry, visited)
        elif is_picture_name(entry.name):
            yield entry
