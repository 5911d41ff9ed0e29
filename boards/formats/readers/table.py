"""A table of boxes, one a row, as scripts and spreadsheets save it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from boards.formats import names
from boards.formats.entries import Entry, Format, Mark, ParseError, around
from boards.formats.parsing.tables import WORKBOOK_SUFFIXES, decimal_mark, table_number
from boards.formats.parsing.text import BLANK, is_number, number, stated_size
from boards.formats.readers.label_file import LabelFile, LabelReader
from boards.formats.readers.qualifiers import qualified
from boards.formats.readers.sidecars import is_split_list, own_name
from boards.formats.readers.table_columns import BoxColumns, find_columns, is_table
from boards.formats.readers.unread import refuse_if_known
from boards.formats.readers.yolo_settings import is_settings
from boards.formats.verdict_words import usual_meaning

_LARGEST_SHARE = 1.5
_BLANKS = frozenset({"", "-", "na", "n/a", "nan", "null", "none", "#n/a"})


@dataclass(frozen=True, slots=True)
class TableRow:
    where: str
    cells: dict[str, str]
    fault: str = ""


@dataclass(frozen=True)
class Notation:
    """How a whole file writes its positions."""

    decimal: str
    """"." or ",", or "" when the file does not show which."""
    relative: bool


def recognises(file: LabelFile) -> bool:
    """Whether it is a CSV, a workbook, or a text that has a table's columns."""
    if names.suffix(file.name) != ".txt":
        return True
    is_other = is_settings(file.name) or is_split_list(file.name)
    return not (is_other or names.is_prose(own_name(file.name))) and is_table(file.text)


def read(labels: LabelFile) -> Iterator[Entry]:
    """An entry for each image that has a row."""
    text, file, tree = labels.text, labels.name, labels.tree
    refuse_if_known(file, text)
    columns = find_columns(text)
    others: list[TableRow] = []
    by_image: dict[tuple[str, str], list[TableRow]] = defaultdict(list)
    previous = None
    for row in _rows(text, columns):
        image = row.cells["image"]
        if previous and _is_cut_short(row, previous[0]):
            by_image[previous].append(TableRow(row.where, row.cells, "the row is cut short"))
        elif image and (names.is_image(image) or _has_box(row, columns) or not row.cells["label"]):
            previous = names.as_posix(image), names.split_named(row.cells.get("split", ""))
            by_image[previous].append(row)
        elif previous and not image and _has_box(row, columns):
            cause = "the row names no image; if it belongs to the one above, repeat the name"
            by_image[previous].append(TableRow(row.where, row.cells, cause))
        else:
            others.append(row)
    for row in others:
        key = names.as_posix(row.cells["image"]), names.split_named(row.cells.get("split", ""))
        if key in by_image:
            by_image[key].append(row)
        else:
            tree.report.losses.append(f"{tree.show(file)}, {row.where}: not a box; left out")
    cells = [row.cells[key] for rows in by_image.values() for row in rows for key in columns.box]
    notation = _notation(cells, columns.delimiter)
    if columns.plain_xy:
        # In pixels, x and y usually mean the corner. As fractions, they may be YOLO's centre.
        header, advice = f"line {columns.first_line - 1}", "call them left, top or cx, cy"
        if notation.relative:
            raise ParseError(f"x and y could be the corner or the centre; {advice}", header)
        doubt = ParseError(f"x and y are read as the top left corner; to be sure, {advice}", header)
        tree.report.notes.append(doubt.at(tree.show(file)))
    for (image, split), rows in by_image.items():
        size = _image_size(rows[0], notation)
        marks = _marks(rows, columns, notation)
        split = split or names.split_of_file(file)
        tags = tuple(tag for row in rows for tag in _tags(row, columns))
        yield Entry(Format.CSV, file, (image,), marks, rows[0].where, size, split, tags=tags)


def _is_cut_short(row: TableRow, image_above: str) -> bool:
    """Whether the row holds only the start of the name above it, as after an interrupted copy."""
    image = row.cells["image"]
    is_start = 0 < len(image) < len(names.without_image_suffix(image_above))
    return is_start and image_above.startswith(image) and sum(map(bool, row.cells.values())) == 1


def _tags(row: TableRow, columns: BoxColumns) -> list[str]:
    """What a row with no box says of its image."""
    if _has_box(row, columns) and not _is_placeholder(row, columns):
        return []
    words = row.cells["label"], row.cells.get("verdict", "")
    return [word for word in words if word.lower() not in _BLANKS]


def _is_placeholder(row: TableRow, columns: BoxColumns) -> bool:
    """Scripts fill the row of a good board with zeros."""
    label = row.cells["label"]
    says_clean = label.lower() in (*_BLANKS, "background") or usual_meaning(label) == "good"
    return says_clean and not any(row.cells[key].strip("0.,") for key in columns.box)


def _rows(text: str, columns: BoxColumns) -> Iterator[TableRow]:
    stream = io.StringIO(text)
    for _ in range(columns.first_line - 1):
        stream.readline()
    reader = csv.reader(stream, delimiter=columns.delimiter, skipinitialspace=True, strict=False)
    line = columns.first_line
    try:
        for raw in reader:
            cells = [_unwrapped(cell) for cell in raw]
            where, line = f"line {line}", columns.first_line + reader.line_num
            named = {key: "".join(cells[at : at + 1]) for key, at in columns.positions.items()}
            if not any(cells) or columns.is_header(cells):
                continue
            if cells[0].startswith("#") and not names.is_image(named["image"]):
                continue
            if any("\n" in cell for cell in named.values()):
                raise ParseError("a quotation mark is not closed", where)
            extra = any(cells[columns.count :])
            yield TableRow(
                where, named, "more cells than columns; are there decimal commas?" * extra
            )
    except csv.Error as error:
        raise ParseError(f"not valid CSV: {error}", f"line {line}") from None


def _unwrapped(cell: str) -> str:
    """Without the marks that make a spreadsheet keep a cell as text."""
    cell = cell.strip(BLANK).strip()
    return cell[2:-1] if cell.startswith('="') else cell.strip("'")


def _has_box(row: TableRow, columns: BoxColumns) -> bool:
    return any(row.cells[key].lower() not in _BLANKS for key in columns.box)


def _notation(cells: list[str], delimiter: str) -> Notation:
    values = (abs(number(cell, "")) for cell in cells if is_number(cell))
    largest = sorted(values)
    # The upper quartile decides, so that one mistyped value cannot make a file of fractions read as
    # pixels.
    relative = bool(largest) and largest[len(largest) * 3 // 4] <= _LARGEST_SHARE
    return Notation(decimal_mark(cells, delimiter), relative)


def _position(cell: str, key: str, notation: Notation, where: str) -> float:
    return table_number(re.sub(r"(?i)\s*px$", "", cell), notation.decimal, key, where)


def _image_size(row: TableRow, notation: Notation) -> tuple[int, int] | None:
    def value(key: str) -> float:
        return _position(row.cells.get(key, ""), key, notation, row.where)

    try:
        width, height = value("image_width"), value("image_height")
        is_the_boxs = (
            bool(row.cells.get("xmax")) and abs(value("xmax") - value("xmin") - width) <= 1
        )
    except ParseError:
        return None
    return None if is_the_boxs else stated_size(width, height)


def _marks(rows: list[TableRow], columns: BoxColumns, notation: Notation) -> Iterator[Mark]:
    for row in rows:
        if row.fault:
            raise ParseError(row.fault, row.where)
        if not _has_box(row, columns) or _is_placeholder(row, columns):
            continue
        x, y, third, fourth = (
            _position(row.cells[key], key, notation, row.where) for key in columns.box
        )
        if "xmax" in columns.box:
            corners = x, y, third, fourth
        elif "x_center" in columns.box:
            corners = around((x, y), third, fourth)
        else:
            corners = x, y, x + third, y + fourth
        yield qualified(Mark(row.cells["label"], corners, row.where, notation.relative), row.cells)


READER = LabelReader(Format.CSV, (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES), recognises, read)
