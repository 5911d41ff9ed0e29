"""What a reader is, and the file that it is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from boards.formats import limits, names
from boards.formats.entries import Entry, ParseError
from boards.formats.listing.tree import FileTree
from boards.formats.parsing.documents import Element, parse_json, parse_xml, record
from boards.formats.parsing.tables import WORKBOOK_SUFFIXES, workbook_text
from boards.formats.parsing.text import read_bytes
from boards.formats.readers.table_columns import is_table
from boards.formats.readers.yolo_settings import SettingsFinder


@dataclass(frozen=True)
class LabelFile:
    """A file that may hold labels. It is read and parsed once, however many readers look."""

    name: str
    tree: FileTree
    has_image: Callable[[str], bool]
    """Whether an image of that name is anywhere in the set."""
    settings: SettingsFinder

    @cached_property
    def text(self) -> str:
        if names.suffix(self.name) in WORKBOOK_SUFFIXES:
            data = read_bytes(self.tree.root / self.name, limits.WORKBOOK_BYTES)
            return workbook_text(data, is_table)
        is_plain = names.suffix(self.name) == ".txt"
        limit = limits.TEXT_FILE_BYTES if is_plain else limits.LABEL_FILE_BYTES
        text = self.tree.text(self.name, limit)
        if not is_plain and not text.strip():
            raise ParseError("it is empty, as after a save that failed")
        return text

    @cached_property
    def xml(self) -> Element:
        return parse_xml(self.text)

    @cached_property
    def json(self) -> Any:
        return parse_json(self.text)

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The top of a JSON object, with keys in lower case. Empty for any other JSON."""
        return record(self.json, "") if isinstance(self.json, dict) else {}


@dataclass(frozen=True)
class LabelReader:
    """One label format."""

    name: str
    """As `--from` and reports spell it."""
    suffixes: tuple[str, ...]
    recognises: Callable[[LabelFile], bool]
    read: Callable[[LabelFile], Iterable[Entry]]
    """A `ParseError` here costs the whole file, and one from an entry's marks only that image."""
