"""The files of a data set, listed once. Each goes by its path from the root, with slashes."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from boards.errors import DataError
from boards.formats import archive, limits, names
from boards.formats.entries import Findings
from boards.formats.text import decode, read_bytes

LABEL_SUFFIXES = frozenset({".txt", ".xml", ".json", ".csv", ".tsv", ".yaml", ".yml", ".names"})
UNREAD_SUFFIXES = {
    **dict.fromkeys((".zip", ".7z", ".rar", ".tar", ".gz"), "an archive; unpack it first"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a workbook; save it as CSV first"),
    **dict.fromkeys(
        (".heic", ".webp", ".avif"), "a kind of image that is not read; save it as PNG"
    ),
}


@dataclass(frozen=True)
class Tree:
    root: Path
    shown_root: Path
    """The root as messages name it: for a zip, the zip itself."""
    files: list[str]
    scope: str
    """The file or folder within the root whose labels are wanted, or "" for all."""
    findings: Findings
    zipped: bool

    def show(self, file: str) -> str:
        return str(self.shown_root / file)

    def in_scope(self, file: str) -> bool:
        return not self.scope or file == self.scope or file.startswith(self.scope + "/")

    def text(self, file: str, limit: int) -> str:
        text, guess = decode(read_bytes(self.root / file, limit))
        if guess:
            self.findings.notes.append(
                f"{self.show(file)}: read as {guess}; if names look wrong, save it as UTF-8"
            )
        return text


def open_tree(path: Path, also: frozenset[str] = frozenset()) -> Tree:
    """List a folder, a zip, or the surroundings of one label file.

    Files with a suffix in `also` are listed beside images and labels.
    """
    if not path.exists():
        raise DataError(f"{path}: no such file or folder")
    suffix = names.suffix(path.name) if path.is_file() else None
    if suffix == ".zip":
        root, shown, scope = archive.unpack(path, partial(_is_wanted, also=also)), path, ""
    elif path.is_dir() or suffix in LABEL_SUFFIXES:
        root, scope = _root_and_scope(path)
        shown = root
    else:
        what = UNREAD_SUFFIXES.get(suffix or "", "not a data set; name a folder, zip or label file")
        raise DataError(f"{path}: this is {what}")
    tree = Tree(root.absolute(), shown, [], scope, Findings(), zipped=suffix == ".zip")
    _list(tree, "", set(), also)
    if suffix in LABEL_SUFFIXES and scope not in tree.files:
        tree.files.append(scope)
    return tree


def _root_and_scope(path: Path) -> tuple[Path, str]:
    """The images of `set/labels/train` or `set/annotations/a.json` lie under `set`."""
    parts = path.parts
    file_levels = int(path.is_file())
    for levels in range(1 + file_levels, min(3 + file_levels, len(parts) + 1)):
        name = parts[-levels].lower()
        if name in names.LABEL_FOLDERS and not _holds_images(path.parent if file_levels else path):
            return Path(*parts[:-levels]), "/".join(parts[-levels:])
    return (path.parent, path.name) if file_levels else (path, "")


def _holds_images(folder: Path) -> bool:
    return any(names.is_image(name) for _, _, files in os.walk(folder) for name in files)


def _is_wanted(name: str, also: frozenset[str] = frozenset()) -> bool:
    suffix = names.suffix(name)
    known = suffix in LABEL_SUFFIXES or suffix in UNREAD_SUFFIXES or names.is_image(name)
    return (known or suffix in also) and not names.is_stray(name)


def _list(tree: Tree, folder: str, above: set[tuple[int, int]], also: frozenset[str]) -> None:
    """Links are followed, since data sets are often put together from them, but not in circles."""
    if len(above) > limits.FOLDER_DEPTH:
        raise DataError(
            f"{tree.show(folder)}: deeper than the limit of {limits.FOLDER_DEPTH} folders"
        )
    try:
        status = (tree.root / folder).stat()
        with os.scandir(tree.root / folder) as listing:
            children = sorted(listing, key=lambda child: child.name)
    except OSError as error:
        tree.findings.losses.append(f"{tree.show(folder)}: cannot be read: {error.strerror}")
        return
    identity = (status.st_dev, status.st_ino)
    if identity in above:
        return
    for child in children:
        name = f"{folder}/{child.name}" if folder else child.name
        if child.is_symlink() and not Path(child.path).exists():
            if _is_wanted(child.name, also):
                tree.findings.losses.append(f"{tree.show(name)}: the link points at nothing")
        elif child.is_dir():
            if not names.is_stray(child.name):
                _list(tree, name, above | {identity}, also)
        elif _is_wanted(child.name, also) and child.is_file():
            tree.files.append(name)
    if len(tree.files) > limits.FILES:
        raise DataError(f"{tree.shown_root}: more than the limit of {limits.FILES:,} files")
