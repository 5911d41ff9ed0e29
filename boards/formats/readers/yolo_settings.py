"""YOLO's class names and splits, from `data.yaml` or `classes.txt`."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from boards.class_names import tidy
from boards.errors import DataError
from boards.formats import limits, names
from boards.formats.entries import ParseError, ReadReport
from boards.formats.listing.tree import CLASS_LIST_SUFFIXES, FileTree, open_tree
from boards.formats.parsing.documents import parse_yaml, record
from boards.formats.parsing.text import numbered_lines
from boards.formats.readers.qualifiers import is_set

_LISTS = ("classes.txt", "_classes.txt", "labels.txt", "class_names.txt", "predefined_classes.txt")
_USUAL_YAML = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml")
_LEVELS_ABOVE = 2
_HEADING = re.compile(r".*:|(.* )?(classes|labels|names|categories)|class|name", re.IGNORECASE)
# A backslash that is not one of YAML's own escapes for an accented letter.
_WINDOWS_SLASH = re.compile(r"\\(?!x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|[\"\n])")


@dataclass(frozen=True)
class YoloSettings:
    """The content of a `data.yaml` or a `classes.txt`."""

    file: str = ""
    shown: str = ""
    names: dict[int, str] = field(default_factory=dict)
    places: dict[str, list[str]] = field(default_factory=dict)
    """For each split, the folders or lists that hold it, as the file spells them."""
    base: str = ""
    """The `path` that those start from."""
    keypoints: bool = False
    reviewed: bool = False
    """Whether the file says that a person has looked at every image."""
    fault: str = ""
    """Why the file cannot be read. That matters only once a label needs it."""


def is_settings(file: str) -> bool:
    """Whether a file is named like a `data.yaml` or a list of classes."""
    name = file.rpartition("/")[2].lower()
    return name in _LISTS or names.suffix(name) in CLASS_LIST_SUFFIXES


def read_settings(file: str, tree: FileTree) -> YoloSettings | None:
    """Read a settings file. None for a YAML file about something else."""
    shown = tree.show(file)
    is_yaml = names.suffix(file) in (".yaml", ".yml")
    text = ""
    try:
        text = tree.text(file, limits.SETTINGS_BYTES)
        if not is_yaml:
            return YoloSettings(file, shown, _listed_names(text, shown, tree.report))
        return _from_yaml(text, file, tree)
    except ParseError as error:
        if is_yaml and Path(file).name.lower() not in _USUAL_YAML and "names" not in text:
            return None
        return YoloSettings(file, shown, fault=error.at(shown))


def follow_settings(tree: FileTree) -> FileTree:
    """The tree of the images that a named `data.yaml` points at, if it lies apart from them."""
    if not is_settings(tree.scope) or any(map(names.is_image, tree.files)):
        return tree
    settings = read_settings(tree.scope, replace(tree, report=ReadReport())) or YoloSettings()
    places = [tree.root / settings.base / at for given in settings.places.values() for at in given]
    # os.path.exists takes any text, where Path.exists raises on an overlong name.
    found = [place.resolve() for place in places if os.path.exists(place)]  # noqa: PTH110
    if not found:
        return tree
    root = Path(os.path.commonpath([place if place.is_dir() else place.parent for place in found]))
    for folder in (root, root.parent):
        if folder.name.lower() in names.IMAGE_FOLDERS:
            root = folder.parent
    if root == root.parent:
        return tree
    return replace(open_tree(root, tree.suffixes), scope=str(tree.root / tree.scope))


def _listed_names(text: str, shown: str, report: ReadReport) -> dict[int, str]:
    rows = [(int(where.split()[1]), line.strip(",;\"' \t")) for where, line in numbered_lines(text)]
    if rows and _HEADING.fullmatch(rows[0][1]):
        del rows[0]
    numbered = [re.fullmatch(r"(\d{1,6})\s*[\s:,;=]\s*(\D.*)", line) for _, line in rows]
    table = {int(match[1]): match[2] for match in numbered if match}
    # Only 0, 1, 2... or 1, 2, 3... are numbers: `0402 resistor` is a name.
    if sorted(table) == list(range(len(rows))):
        return table
    if sorted(table) == list(range(1, len(rows) + 1)):
        report.notes.append(f"{shown}: its classes are numbered from 1, and are read so")
        return table
    steps = {after - before for (before, _), (after, _) in pairwise(rows)}
    if max(steps, default=1) == 1 or (len(steps) == 1 and len(rows) > 2):
        return dict(enumerate(line for _, line in rows))  # Even gaps are only double spacing.
    # Labelling tools number the lines of the file, so an empty one takes a number too.
    lines = text.split("\n")
    places = [at for at, line in enumerate(lines, 1) if at >= rows[0][0] and "#" not in line[:1]]
    table = {bisect_left(places, at): line for at, line in rows}
    if moved := [(key, name) for at, (key, name) in enumerate(table.items()) if key != at]:
        report.notes.append(
            f"{shown}: a blank line takes a class number, so {moved[0][1]} is class "
            f"{moved[0][0]}; if it should not, delete the blank line"
        )
    return table


def _from_yaml(text: str, file: str, tree: FileTree) -> YoloSettings | None:
    text = _WINDOWS_SLASH.sub("/", text).expandtabs(2).replace("\xa0", " ")
    text = text.translate(str.maketrans("\u2018\u2019\u201c\u201d", "''\"\""))
    document = parse_yaml(text)
    table = record(document, "") if isinstance(document, dict) else {}
    if "names" not in table and not ("train" in table and "nc" in table):
        if Path(file).name.lower() in _USUAL_YAML:
            raise ParseError("it has no `names`, the list of classes")
        return None
    found = _yaml_names(table.get("names", []))
    count = table.get("nc")
    if found and isinstance(count, str) and count != str(len(found)):
        tree.report.notes.append(f"{tree.show(file)}: nc is {count}, but {len(found)} are named")
    places = {
        names.split_named(key): [
            names.as_posix(place)
            for place in (value if isinstance(value, list) else [value])
            if isinstance(place, str) and place not in ("", "null", "~")
        ]
        for key, value in table.items()
        if names.split_named(key)
    }
    base = names.as_posix(table["path"]) if isinstance(table.get("path"), str) else ""
    reviewed = is_set(table.get("reviewed"))
    return YoloSettings(file, tree.show(file), found, places, base, "kpt_shape" in table, reviewed)


def _yaml_names(value: Any) -> dict[int, str]:
    if isinstance(value, str):
        value = [name.strip() for name in value.split(",") if name.strip()]
    pairs = list(value.items() if isinstance(value, dict) else enumerate(value))
    if not all(
        re.fullmatch(r"[0-9]{1,6}", str(key)) and isinstance(name, str) for key, name in pairs
    ):
        raise ParseError("`names` should be a list of names, or lines such as `0: short`")
    return dict(sorted((int(key), name) for key, name in pairs))


class SettingsFinder:
    """Gives each folder of labels the nearest settings, since one tree may hold several sets."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._in_folder: dict[str, list[YoloSettings]] = {}
        self._chosen: dict[str, YoloSettings] = {}
        files = [tree.scope] if is_settings(tree.scope) else filter(is_settings, tree.files)
        self.from_label_studio = any(file.endswith("notes.json") for file in tree.files)
        """Whether the set has the file that Label Studio adds to its YOLO export."""
        self._files = sorted(files, key=lambda file: Path(file).name.lower() not in _USUAL_YAML)

    @property
    def used(self) -> list[YoloSettings]:
        everything = [one for found in self._in_folder.values() for one in found]
        return everything if self._chosen else []

    def for_label(self, file: str) -> YoloSettings:
        folder = names.folder_of(file)
        if folder not in self._chosen:
            if not self._chosen:
                self._load(self._files or self._above_the_root())
            self._chosen[folder] = self._choose(file)
            self._tree.report.declare(self._chosen[folder].names.values())
        return self._chosen[folder]

    def _load(self, files: Iterable[str]) -> None:
        for file in files:
            if settings := read_settings(file, self._tree):
                self._in_folder.setdefault(names.folder_of(file), []).append(settings)

    def _above_the_root(self) -> list[str]:
        """Someone who names `set/train` still means the names in `set/data.yaml`."""
        root = self._tree.root
        if self._tree.zipped or not any(map(names.split_named, root.parts[-_LEVELS_ABOVE:])):
            return []
        levels = range(1, _LEVELS_ABOVE + 1)
        files = ("../" * level + name for level in levels for name in (*_USUAL_YAML, *_LISTS))
        return [file for file in files if (root / file).is_file()][:1]

    def _choose(self, file: str) -> YoloSettings:
        above = [one for at in names.folders_above(file) for one in self._in_folder.get(at, [])]
        candidates = above or [one for found in self._in_folder.values() for one in found]
        candidates = [one for one in candidates if one.names or one.fault]
        notes = self._tree.report.notes
        if not candidates:
            notes.append(
                f"{self._tree.shown_root}: no data.yaml or classes.txt names the classes, so they "
                "go by their numbers; add one, or map them as in --class-map 0=short"
            )
            return YoloSettings()
        first = candidates[0]
        if first.fault:
            raise DataError(first.fault)
        for other in candidates[1:]:
            shared = first.names.keys() & other.names.keys()
            if any(tidy(first.names[key]) != tidy(other.names[key]) for key in shared):
                notes.append(f"{other.shown}: its classes differ from {first.shown}, which is used")
        return first
