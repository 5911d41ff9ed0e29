"""Tables as scripts and spreadsheets save them: their header, their numbers, and workbooks."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from boards.formats import limits
from boards.formats.entries import ParseError
from boards.formats.parsing.text import number

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DELIMITERS = ",;\t| "
_LONGEST_HEADER = 50_000
_GROUPED = re.compile(r"-?[1-9]\d?([.,])\d{3}")


class HeaderCandidate(NamedTuple):
    """A line near the top of a table, cut into cells at one of the usual delimiters."""

    line: int
    delimiter: str
    cells: list[str]


def header_candidates(lines: Iterable[str]) -> Iterator[HeaderCandidate]:
    """Each line that may be the header below some title rows, with each delimiter in turn."""
    for line, text in zip(range(1, limits.TITLE_ROWS + 2), lines, strict=False):
        for delimiter in _DELIMITERS:
            rows = csv.reader([text[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True)
            yield HeaderCandidate(line, delimiter, next(rows, []))


def plain_heading(cell: str) -> str:
    """A heading without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", cell[:100]).lower())


def column_positions(headings: Sequence[str], spellings: Mapping[str, str]) -> dict[str, int]:
    """The position of each column that is there. Of several `spellings`, the earliest is used."""
    found = {
        key: [word for word in words.split() if word in headings]
        for key, words in spellings.items()
    }
    return {key: headings.index(words[0]) for key, words in found.items() if words}


def decimal_mark(cells: Sequence[str], delimiter: str) -> str:
    """The point or the comma that a table's numbers use, or "" where they do not show which."""
    marks = {
        max(",.", key=cell.rfind)
        for cell in cells
        if ("," in cell or "." in cell) and not _GROUPED.fullmatch(cell)
    }
    if len(marks) == 1:
        return marks.pop()
    return "." if delimiter != ";" and not any("," in cell for cell in cells) else ""


def table_number(cell: str, decimal: str, what: str, where: str) -> float:
    """A number that may have thousands separators. `decimal` is from `decimal_mark`."""
    plain = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3})", "", cell)
    if grouped := _GROUPED.fullmatch(plain):
        if not decimal:
            cause = f"{cell} could be thousands or decimals; save it without separators"
            raise ParseError(cause, where)
        if grouped[1] != decimal:
            plain = plain.replace(grouped[1], "")
    elif "," in plain and "." in plain:
        plain = plain.replace(min(",.", key=plain.index), "")
    return number(plain, what, where)


def is_workbook(data: bytes) -> bool:
    """Whether a file starts as Excel's workbooks do."""
    return data.startswith((_ZIP, _OLD_EXCEL))


def workbook_text(data: bytes, is_wanted: Callable[[str], bool]) -> str:
    """The one sheet of an Excel workbook that `is_wanted`, as CSV. Failing that, its first."""
    read = _xlsx_sheets if data.startswith(_ZIP) else _xls_sheets
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            sheets = {name: text for name, rows in read(data) if (text := _as_csv(rows)).strip()}
    except ParseError:
        raise
    except Exception:  # Both libraries raise anything for a foreign or damaged file.
        cause = "not a whole Excel workbook, or one with a password; save it as CSV"
        raise ParseError(cause) from None
    wanted = [name for name, text in sheets.items() if is_wanted(text)]
    if len(wanted) > 1:
        raise ParseError(f"the sheets {', '.join(wanted)} each hold such a table; save one alone")
    return sheets[wanted[0]] if wanted else next(iter(sheets.values()), "")


_Sheets = Iterator[tuple[str, Iterable[Sequence[object]]]]


def _xlsx_sheets(data: bytes) -> _Sheets:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(info.file_size for info in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise ParseError(f"the workbook unpacks to over {limits.WORKBOOK_BYTES:,} bytes")
    for sheet in openpyxl.load_workbook(io.BytesIO(data), True, data_only=True).worksheets:
        sheet.reset_dimensions()  # the stated size is often wrong
        yield sheet.title, sheet.iter_rows(values_only=True)


def _xls_sheets(data: bytes) -> _Sheets:
    import xlrd

    for sheet in xlrd.open_workbook(file_contents=data, logfile=io.StringIO()).sheets():
        yield sheet.name, map(sheet.row_values, range(sheet.nrows))


def _as_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    count = 0
    for row in rows:
        count += len(row) or 1
        if count > limits.WORKBOOK_CELLS or text.tell() > limits.WORKBOOK_BYTES:
            raise ParseError("a sheet of the workbook is too large; save its table as CSV")
        cells = ["" if value is None else _as_text(value) for value in row]
        while cells and not cells[-1]:
            cells.pop()
        writer.writerow(cells)
    return text.getvalue()


def _as_text(value: object) -> str:
    """A workbook keeps the class 3 as the float 3.0."""
    return f"{value:.12g}" if isinstance(value, float) else " ".join(str(value).splitlines())
