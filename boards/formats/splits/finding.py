"""Which images are for training, validation and testing."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from boards.formats import limits, names
from boards.formats.entries import ParseError
from boards.formats.listing.tree import FileTree
from boards.formats.matching.image_index import ImageIndex
from boards.formats.parsing.text import numbered_lines
from boards.formats.readers.sidecars import is_split_list, own_name
from boards.formats.readers.yolo_settings import YoloSettings


def listed_images(
    text: str, index: ImageIndex, file: str = ""
) -> Iterator[tuple[str, str, Sequence[str]]]:
    """Each line's place, its text, and the images that it names."""
    for where, line in numbered_lines(text):
        first = re.split(r"[\s,;]", line.strip(",; "))[0]
        tested = names.without_image_suffix(first) + names.TESTED
        matches = (index.matching(name, file) for name in (line.strip(",; "), first, tested))
        yield where, line, next(filter(None, matches), [])


def find_splits(
    tree: FileTree, index: ImageIndex, settings: list[YoloSettings]
) -> tuple[dict[str, set[str]], list[str]]:
    """The splits that `data.yaml` or lists give each image, and the lists that were read."""
    splits: dict[str, set[str]] = defaultdict(set)
    lists = _lists(tree, index)
    folders: dict[str, set[str]] = defaultdict(set)
    known = {names.fold(at): at for image in index.images for at in names.folders_above(image)}
    texts = {names.fold(file): file for file in tree.files if names.suffix(file) == ".txt"}
    for one in settings:
        for split, places in one.places.items():
            for place in places:
                if names.suffix(place) == ".txt":
                    if file := _locate(place, one, texts):
                        lists[file] = split
                elif (folder := _locate(place, one, known)) is not None:
                    folders[folder].add(split)
    for folder, given in folders.items():
        # `val: images/test` alone does not make a second name for the test images.
        if len(given) == 1 and names.split_of_folder(folder):
            folders[folder] = {names.split_of_folder(folder)}
    for image in index.images if folders else ():
        for folder in names.folders_above(image):
            if folder in folders:
                splits[image] |= folders[folder]
    for file, split in lists.items():
        for image in _read_list(file, tree, index):
            splits[image].add(split)
    return splits, list(lists)


def _lists(tree: FileTree, index: ImageIndex) -> dict[str, str]:
    files = [
        file
        for file in tree.files
        if is_split_list(file)
        and names.split_named(own_name(file))
        and not index.matching(own_name(file))
    ]
    lowered = {file.lower() for file in files}
    return {
        file: names.split_named(own_name(file))
        for file in files
        if not re.search(r"imagesets/(?!main/)", file.lower())
        and not (file.lower().endswith("trainval.txt") and f"{file[:-7].lower()}.txt" in lowered)
    }


def _read_list(file: str, tree: FileTree, index: ImageIndex) -> list[str]:
    try:
        lines = list(listed_images(tree.text(file, limits.TEXT_FILE_BYTES), index, file))
    except ParseError as error:
        tree.report.notes.append(error.at(tree.show(file)))
        return []
    unknown = [(where, line) for where, line, images in lines if not images]
    if unknown and len(unknown) < len(lines):
        tree.report.notes.append(describe_unknown(tree.show(file), unknown))
    return [images[0] for _, _, images in lines if len(images) == 1]


def describe_unknown(file: str, unknown: list[tuple[str, str]]) -> str:
    where, line = unknown[0]
    more = f", nor do {len(unknown) - 1:,} more lines" if len(unknown) > 1 else ""
    return f"{file}, {where}: {line[:80]!r} names no usable image{more}"


def _locate(place: str, settings: YoloSettings, folded: dict[str, str]) -> str | None:
    """The longest end of a path from any machine that exists beside or above the settings."""
    parts = names.fold(posixpath.normpath(posixpath.join(settings.base, place))).split("/")
    for start in range(len(parts)):
        for folder in names.folders_above(settings.file):
            path = posixpath.normpath(posixpath.join(names.fold(folder), *parts[start:]))
            if (path := "" if path == "." else path) in folded:
                return folded[path]
    return None
