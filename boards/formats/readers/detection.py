"""Handing each file of a set to the reader that recognises it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from boards.errors import DataError
from boards.formats import names, readers
from boards.formats.entries import Entry, ParseError
from boards.formats.listing.tree import UNREAD_SUFFIXES, FileTree
from boards.formats.readers import unread
from boards.formats.readers.label_file import LabelFile
from boards.formats.readers.sidecars import own_name
from boards.formats.readers.yolo_settings import SettingsFinder, is_settings
from boards.picture_formats import IMAGE_SUFFIXES

_SUFFIX = "|".join(map(re.escape, sorted(IMAGE_SUFFIXES)))
_IMAGE_NAME = re.compile(rf"([^\"'/\\<>,;=\n]{{1,200}})(?:{_SUFFIX})\b", re.IGNORECASE)


class FormatDetector:
    """Finds the labels in a tree. With `only`, it passes over those of other formats."""

    def __init__(self, tree: FileTree, images: Sequence[str], only: str | None) -> None:
        self._tree = tree
        self._only = only
        self._stems = {names.fold(names.stem(image)) for image in images}
        self._readers = {
            suffix: [reader for reader in readers.READERS if suffix in reader.suffixes]
            for suffix in {suffix for reader in readers.READERS for suffix in reader.suffixes}
        }
        known = [reader.name for reader in readers.READERS]
        if only not in (None, *known):
            raise DataError(f"no label format is called {only}; choose from {', '.join(known)}")
        self.settings = SettingsFinder(tree)
        self.unreadable: dict[str, str] = {}
        """By an image's folded stem, a file that could not be read and may hold its labels."""

    def entries(self) -> Iterator[Entry]:
        """Yield the entries of every label file.

        Files that cannot be read are reported in the tree's report.
        """
        tree = self._tree
        # A user who names data.yaml means the label files around it.
        whole_set = is_settings(tree.scope)
        for name in tree.files:
            suffix = names.suffix(name)
            if suffix not in self._readers and suffix not in UNREAD_SUFFIXES:
                continue
            if not (suffix == ".txt" if whole_set else tree.in_scope(name)):
                continue
            file = LabelFile(name, tree, self._has_image, self.settings)
            try:
                yield from self._read(file, suffix)
            except ParseError as error:
                tree.leave_out(f"{error.at(tree.show(name))}; the file is left out", name)
                self._note_unreadable(file, suffix)

    def _read(self, file: LabelFile, suffix: str) -> Iterator[Entry]:
        candidates = self._readers.get(suffix, [])
        if self._only and all(reader.name != self._only for reader in candidates):
            return
        for reader in candidates:
            if reader.recognises(file):
                if self._only in (None, reader.name):
                    yield from reader.read(file)
                return
        unread.explain(file)

    def _note_unreadable(self, file: LabelFile, suffix: str) -> None:
        stems = [names.stem(own_name(file.name))]
        if suffix in self._readers:
            with suppress(ParseError):
                stems += _IMAGE_NAME.findall(file.text)
        self.unreadable |= {names.fold(stem.strip()): file.name for stem in stems}

    def _has_image(self, name: str) -> bool:
        return not self._stems.isdisjoint((names.fold(name), names.fold(names.stem(name))))
