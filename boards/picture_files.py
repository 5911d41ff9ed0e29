"""Finding the pictures in a folder, and accounting for its other files."""

import os
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from boards.images import picture_suffix
from boards.picture_formats import CAMERA_RAW, IMAGE_SUFFIXES, UNREAD_PICTURES
from fileio.text import media_type

_PICTURE_SUFFIXES = IMAGE_SUFFIXES.union(UNREAD_PICTURES)
_SYSTEM_NAMES = frozenset(
    {
        *("$recycle.bin", "recycler", "system volume information", "dfsrprivate"),  # Windows
        *("__macosx", "network trash folder", "temporary items"),  # macOS
        *("@eadir", "@tmp", "@sharesnap", "#recycle", "#snapshot"),  # Synology
        *("@recycle", "@recently-snapshot", "@__thumb"),  # QNAP
        *("~snapshot", "~snapsrv", "lost+found", "__pycache__"),
    }
)
_EXAMPLES = 10
_SYSTEM_PREFIXES = (".", "~$", "@gmt-")


def is_system_name(name: str) -> bool:
    """Whether a file or folder is hidden, or holds a share's thumbnails, snapshots or rubbish."""
    name = name.lower()
    return name.startswith(_SYSTEM_PREFIXES) or name in _SYSTEM_NAMES


def is_picture_name(name: str) -> bool:
    """Whether a file is named like a picture, in a format that can be read or not."""
    return os.path.splitext(name)[1].lower() in _PICTURE_SUFFIXES  # noqa: PTH122


def is_raw_name(name: str) -> bool:
    """Whether a file is named like a camera's RAW file."""
    return name.lower().endswith(CAMERA_RAW)


def is_raw_twin(name: str, *folders: Container[str]) -> bool:
    """Whether this is a RAW file, and a readable picture among the other files has its name."""
    stem = name.rpartition(".")[0]
    twins = (stem + case for suffix in IMAGE_SUFFIXES for case in (suffix, suffix.upper()))
    return is_raw_name(name) and any(twin in names for twin in twins for names in folders)


def holds_picture(path: Path) -> bool:
    """Whether a file starts like a photograph, whatever its name."""
    try:
        if not path.is_file():  # opening a pipe would wait for its writer
            return False
        with path.open("rb") as file:
            kind = media_type(file.read(512))
            file.seek(0)
            return bool(picture_suffix(file)) or (kind.startswith("image/") and "icon" not in kind)
    except OSError:
        return False


@dataclass(frozen=True)
class FolderContents:
    """Every file below a folder, but for hidden ones and a share's own."""

    pictures: list[Path]
    """By name or by content. A folder that cannot be listed is among them, to get an error."""
    others: list[Path]
    """These include the RAW twin of a picture, which shows no further board."""


def list_folder(folder: Path) -> FolderContents:
    """Sort the files below a folder into pictures and others, in order of name."""
    contents = FolderContents([], [])
    files = {str(path): path for path in _files_below(folder, set())}
    for name, path in files.items():
        is_picture = path.is_dir() or (
            not is_raw_twin(name, files) and (is_picture_name(name) or holds_picture(path))
        )
        (contents.pictures if is_picture else contents.others).append(path)
    return contents


def describe_others(folder: Path, others: Sequence[Path]) -> str:
    """One line on the files that are no pictures, with an example of each suffix."""
    examples = {path.suffix.lower(): str(path.relative_to(folder)) for path in reversed(others)}
    shown = sorted(examples.values())[:_EXAMPLES]
    more = f" and {len(others) - len(shown):,} more" * (len(others) > len(shown))
    twins = " or only RAW twins of pictures" * any(map(is_raw_name, examples))
    return f"{folder}: not pictures{twins}, and so left out: {', '.join(shown)}{more}"


def _files_below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())
    try:
        entries = sorted(entry for entry in folder.iterdir() if not is_system_name(entry.name))
    except OSError:
        yield folder
        return
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in visited:
            yield from _files_below(entry, visited)
