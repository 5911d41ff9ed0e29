"""Cutting the rows of a pick-and-place file into cells.

The `csv` module cannot, because Altium and KiCad do not escape quotes: `"Header, pitch 0.1""` would
run on into the next row. Here a cell ends at the last quote before the next one that opens a cell.
"""

import re
from collections.abc import Iterator, Sequence

from boards.formats.entries import ParseError
from boards.formats.parsing.tables import plain_heading
from boards.formats.parsing.text import BLANK
from boards.pick_and_place.columns import Columns

_LONGEST_ROW = 10_000
_RULED = re.compile(r'[-_=*+|,;"\s]*')


def read_rows(lines: Sequence[str], columns: Columns) -> Iterator[tuple[str, list[str]]]:
    """The place and cells of each part's row. Comments, rules and repeated headers are skipped."""
    cell = _cell_pattern(columns.delimiter)
    last_needed, width = max(columns.positions.values()), len(columns.headings)
    headings = _split(lines[columns.first_line - 2].strip(BLANK), cell)[0] if width else []
    for where, cells in _rows(lines, columns, cell):
        if cells[0].startswith("#") or cells[:3] == headings[:3]:
            continue
        # Where spaces part the cells, an empty one leaves no trace and the rest slip to the left.
        has_slipped = any(cells[width:]) or (columns.delimiter == " " and len(cells) < width)
        if len(cells) <= last_needed or (has_slipped and not columns.ends_in_free_text):
            raise ParseError(f"has {len(cells)} cells under {width or 3} headings", where)
        yield where, cells


def _rows(
    lines: Sequence[str], columns: Columns, cell: re.Pattern[str]
) -> list[tuple[str, list[str]]]:
    """Cut lines into cells, joining those that a quoted cell spans unless each is a part's."""
    rows: list[tuple[str, list[str]]] = []
    unclosed = ""
    for number, line in enumerate(lines[columns.first_line - 1 :], columns.first_line):
        line = line.strip(BLANK.replace("\t", "") if columns.delimiter == "\t" else BLANK)
        if len(unclosed + line) > _LONGEST_ROW:
            raise ParseError(f"a row is over {_LONGEST_ROW:,} characters", f"line {number}")
        cells, is_open = _split(line, cell)
        if unclosed and not (_has_position(rows[-1][1], columns) and _has_position(cells, columns)):
            line = f"{unclosed} {line}"
            cells, is_open = _split(line, cell)
            rows[-1] = rows[-1][0], cells
        elif not _RULED.fullmatch(line):
            rows.append((f"line {number}", cells))
        else:
            continue
        unclosed = line if is_open else ""
    return rows


def _has_position(cells: list[str], columns: Columns) -> bool:
    places = columns.positions["x"], columns.positions["y"]
    return all(at < len(cells) and plain_heading(cells[at])[:1].isdigit() for at in places)


def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    mark = r"[ \t]+" if delimiter == " " else rf" *{re.escape(delimiter)} *"
    closing = rf'"(?=$|{mark}[^"]*$|(?:{mark}[^"]*?)?{mark}")'
    return re.compile(
        rf'(?:=?"(?P<quoted>.*?){closing}|"(?P<open>.*)|(?P<bare>.*?))(?P<end>{mark}|$)'
    )


def _split(line: str, cell: re.Pattern[str]) -> tuple[list[str], bool]:
    """A line's cells, and whether the last one lacks its closing quote."""
    cells = []
    for found in cell.finditer(line):
        cells.append((found["quoted"] or found["open"] or found["bare"] or "").strip())
        if not found["end"]:
            break
    return cells, found["open"] is not None
