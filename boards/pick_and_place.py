"""Pick-and-place files, as KiCad and Altium export them and spreadsheets save them again."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from boards.errors import DataError
from boards.formats.entries import ParseError
from boards.formats.parsing.text import number
from fileio.text import decode

Side = Literal["top", "bottom"]
Unit = Literal["mm", "mil", "inch"]

_MM = {"mm": 1.0, "mil": 0.0254, "mils": 0.0254, "in": 25.4, "inch": 25.4, "inches": 25.4}
_UNIT = r"mm|mils?|in(?:ch(?:es)?)?"
_HEADINGS = {
    "designator": ("designator", "ref", "refdes", "reference", "references"),
    "x": ("centerx", "centrex", "midx", "posx", "x", "refx"),
    "y": ("centery", "centrey", "midy", "posy", "y", "refy"),
    "side": ("side", "layer", "tb"),
}
_SIDES = {"t": "top", "f": "top", "b": "bottom"}
"""By first letter: top, TopLayer, T, F.Cu, bottom, BottomLayer, B, B.Cu."""
_DELIMITERS = (",", ";", "\t", " ")
_LONGEST_NAME = 40


class Placement(NamedTuple):
    """The centre of one part, in the drawing's coordinates."""

    designator: str
    x_mm: float
    y_mm: float


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    columns: dict[str, int]
    width: int
    unit: str | None


def read_placements(data: bytes, name: str, side: Side, unit: Unit = "mm") -> list[Placement]:
    """The parts on one side. `unit` is for a file that states none, as KiCad's CSV does not.

    Raises `DataError`, which names the line, for a file that cannot be read whole.
    """
    try:
        lines = decode(data)[0].split("\n")
        parts = list(_placements(lines, _find_header(lines), side, unit))
    except ParseError as error:
        raise DataError(error.at(name)) from None
    except (csv.Error, UnicodeError) as error:
        raise DataError(f"{name}: {error}") from None
    if not parts:
        raise DataError(f"{name}: lists no part on the {side} side")
    return parts


def _rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the number of its last line, as a quoted cell may span several."""
    stripped = (line.strip(" ") + "\n" for line in lines)
    reader = csv.reader(stripped, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        yield reader.line_num, [cell.strip() for cell in row]


def _find_header(lines: list[str]) -> _Header:
    stated = None
    for index, line in enumerate(lines):
        if found := re.search(rf"\bunits?\b[^:=]*[:=]\s*({_UNIT})\b", line, re.IGNORECASE):
            stated = found[1].lower()
        for delimiter in _DELIMITERS:
            text = line.lstrip("# ").lower()
            # In columns that spaces set apart, `Mid X` is still one heading.
            _, cells = next(_rows([re.sub(r"(?<=[a-z]) (?=[xy]\b)", "", text)], delimiter))
            plain = [re.sub(rf"[(\[]({_UNIT})[)\]]|[\W_]", "", cell) for cell in cells]
            columns = {
                role: plain.index(next(one for one in headings if one in plain))
                for role, headings in _HEADINGS.items()
                if set(headings) & set(plain)
            }
            if {"designator", "x", "y"} <= columns.keys():
                own = re.search(rf"[(\[]({_UNIT})[)\]]", cells[columns["x"]])
                return _Header(index, delimiter, columns, len(cells), own[1] if own else stated)
    raise ParseError("no row names the columns of a pick-and-place file: Designator, X and Y")


def _placements(lines: list[str], header: _Header, side: Side, unit: Unit) -> Iterator[Placement]:
    columns, unit_of_file = header.columns, header.unit or unit
    (_, headings), *rows = _rows(lines[header.line :], header.delimiter)
    for line_number, cells in rows:
        where = f"line {header.line + line_number}"
        if not any(cells) or cells[0].startswith("#") or cells == headings:
            continue
        if len(cells) <= max(columns.values()) or any(cells[header.width :]):
            raise ParseError(f"has {len(cells)} cells under {header.width} headings", where)
        designator = cells[columns["designator"]]
        if not 0 < len(designator) <= _LONGEST_NAME:
            raise ParseError(f"a designator has 1 to {_LONGEST_NAME} letters", where)
        layer = cells[columns["side"]] if "side" in columns else side
        if layer[:1].lower() not in _SIDES:
            raise ParseError(f"the side should be top or bottom, not {layer[:40]!r}", where)
        x, y = (_millimetres(cells[columns[axis]], axis, unit_of_file, where) for axis in "xy")
        if _SIDES[layer[0].lower()] == side:
            yield Placement(designator, x, y)


def _millimetres(cell: str, axis: str, unit: str, where: str) -> float:
    if own := re.search(rf"({_UNIT})$", cell, re.IGNORECASE):
        cell, unit = cell[: own.start()].strip(), own[1].lower()
    return round(number(cell, axis.upper(), where) * _MM[unit], 4)
