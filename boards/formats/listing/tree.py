"""The files of a data set, listed once. Each goes by its path from the root, with slashes."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from boards.errors import DataError
from boards.formats import limits, names
from boards.formats.entries import ReadReport
from boards.formats.listing import archive
from boards.formats.parsing.text import read_text
from boards.picture_formats import IMAGE_SUFFIXES, UNREAD_PICTURES, unread_format

_STRAY = "hidden, or left by the system"
UNKNOWN_KIND = "neither an image nor a kind of label file"
CLASS_LIST_SUFFIXES = (".yaml", ".yml", ".names", ".labels")
EXPORT_INSTEAD = "export the labels as COCO, YOLO or Pascal VOC instead"
UNREAD_SUFFIXES = {
    **dict.fromkeys((".zip", ".7z", ".rar", ".tar", ".gz"), "an archive; unpack it first"),
    ".ods": "an OpenDocument workbook; save it as CSV or for Excel first",
    **{suffix: unread_format(title) for suffix, title in UNREAD_PICTURES.items()},
    **{
        suffix: f"{title}, which is not read; {EXPORT_INSTEAD}"
        for suffix, title in {
            ".tfrecord": "a TFRecord file",
            ".record": "a TFRecord file",
            ".jsonl": "JSON Lines",
            ".ndjson": "JSON Lines",
            ".manifest": "a SageMaker manifest",
            ".parquet": "a Parquet table",
            ".mat": "a MATLAB file",
        }.items()
    },
}


@dataclass(frozen=True)
class FileTree:
    """The listed files of a data set, and the report on reading them."""

    root: Path
    shown_root: Path
    """The root as messages name it: for a zip, the zip itself."""
    files: list[str]
    scope: str
    """The file or folder within the root whose labels are wanted, or "" for all."""
    report: ReadReport
    zipped: bool
    suffixes: frozenset[str]

    def show(self, file: str) -> str:
        """A file's path as messages give it."""
        return str(self.shown_root / file)

    def leave_out(self, problem: str, *files: str) -> None:
        """Report a problem that costs an image, and keep it as the reason for `files`."""
        self.report.losses.append(problem)
        for file in files:
            self.report.reasons.setdefault(file, problem.removeprefix(f"{self.show(file)}: "))

    def in_scope(self, file: str) -> bool:
        return not self.scope or file == self.scope or file.startswith(self.scope + "/")

    def text(self, file: str, limit: int) -> str:
        """A file's text. A guess at an unusual encoding is noted in the report."""
        text, guess = read_text(self.root / file, limit)
        # chardet reports ASCII as Windows-1252. Other code pages are easily taken for each other.
        if not guess.lower().startswith(("utf", "windows-1252")):
            self.report.notes.append(
                f"{self.show(file)}: read as {guess}; if names look wrong, save it as UTF-8"
            )
        return text


def open_tree(path: Path, suffixes: frozenset[str]) -> FileTree:
    """List a folder, a zip, or the surroundings of one label file.

    `suffixes` are those of the label files. Images are always listed.
    """
    if not path.exists():
        raise DataError(f"{path}: no such file or folder")
    suffix = names.suffix(path.name) if path.is_file() else None
    report = ReadReport()
    wanted = partial(_is_wanted, suffixes=suffixes, report=report)
    if suffix == ".zip":
        root, shown, scope = archive.unpack(path, wanted), path, ""
    elif path.is_dir() or suffix in suffixes:
        root, scope = _root_and_scope(path)
        shown = root
    else:
        what = UNREAD_SUFFIXES.get(suffix or "", "not a data set; name a folder, zip or label file")
        raise DataError(f"{path}: this is {what}")
    tree = FileTree(root.absolute(), shown, [], scope, report, suffix == ".zip", suffixes)
    _list(tree, "", set(), wanted)
    if suffix in suffixes and scope not in tree.files:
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


def _is_wanted(name: str, suffixes: frozenset[str], report: ReadReport) -> bool:
    """Whether to list a file. One that is passed over is accounted for."""
    suffix = names.suffix(name)
    if names.is_stray(name):
        report.unlisted[name] = _STRAY
    elif suffix in suffixes or suffix in UNREAD_SUFFIXES or suffix in IMAGE_SUFFIXES:
        return True
    else:
        report.unlisted[name] = UNKNOWN_KIND
    return False


def _list(
    tree: FileTree, folder: str, above: set[tuple[int, int]], wanted: Callable[[str], bool]
) -> None:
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
        tree.report.losses.append(f"{tree.show(folder)}: cannot be read: {error.strerror}")
        return
    identity = (status.st_dev, status.st_ino)
    if identity in above:
        return
    for child in children:
        name = f"{folder}/{child.name}" if folder else child.name
        if child.is_symlink() and not Path(child.path).exists():
            if wanted(name):
                tree.report.unlisted[name] = "the link points at nothing"
                tree.leave_out(f"{tree.show(name)}: the link points at nothing", name)
        elif child.is_dir():
            if names.is_stray(child.name):
                tree.report.unlisted[f"{name}/"] = _STRAY
            else:
                _list(tree, name, above | {identity}, wanted)
        elif wanted(name) and child.is_file():
            tree.files.append(name)
    if len(tree.files) > limits.FILES:
        raise DataError(f"{tree.shown_root}: more than the limit of {limits.FILES:,} files")
