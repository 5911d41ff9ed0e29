"""The parts on one side of a board, in millimetres."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from boards.errors import DataError
from boards.formats.entries import ParseError
from boards.formats.parsing.tables import decimal_mark, is_workbook, table_number, workbook_text
from boards.formats.readers.qualifiers import is_set
from boards.pick_and_place.columns import (
    MILLIMETRES,
    UNIT,
    Columns,
    Side,
    Unit,
    find_columns,
    side_column,
    sides_named,
)
from boards.pick_and_place.rows import read_rows
from fileio.text import decode

_LONGEST_NAME = 40
_EAGLE_SIDES: dict[str, Side] = {".mnt": "top", ".mnb": "bottom"}
# Fiducials and connectors may stand a little beyond the origin.
_NEARLY_ALL = 0.9


class Placement(NamedTuple):
    """The centre of one part, in the drawing's coordinates."""

    designator: str
    x_mm: float
    y_mm: float


def read_placements(
    data: bytes, name: str, side: Side, unit: Unit = "mm", negated_x: bool | None = None
) -> list[Placement]:
    """The parts on one side, from a text file or an Excel workbook.

    `unit` is for a file that states none, as KiCad's CSV does not. `negated_x` says whether the
    bottom side's X has its sign turned, as in KiCad 5; by default the top side's parts tell.
    Raises `DataError`, which names the line, for a file that cannot be read whole.
    """
    try:
        text = workbook_text(data, _has_columns) if is_workbook(data) else decode(data).text
        lines = text.replace("\xa0", " ").split("\n")
        columns = find_columns(lines)
        parts = _by_side(lines, columns, _EAGLE_SIDES.get(name[-4:].lower(), side), unit)
        if not parts[side]:
            raise ParseError(f"lists no part on the {side} side")
        if side == "bottom" and (_is_negated(parts, columns) if negated_x is None else negated_x):
            return [part._replace(x_mm=0 - part.x_mm) for part in parts[side]]
    except ParseError as error:
        raise DataError(error.at(name)) from None
    except UnicodeError as error:
        raise DataError(f"{name}: {error}") from None
    return parts[side]


def _has_columns(text: str) -> bool:
    try:
        find_columns(text.split("\n"))
    except ParseError:
        return False
    return True


def _by_side(
    lines: Sequence[str], columns: Columns, unstated_side: Side, unstated_unit: Unit
) -> dict[Side, list[Placement]]:
    rows, at = list(read_rows(lines, columns)), columns.positions
    layer = side_column(columns, [cells for _, cells in rows])
    numbers = [_length(cells[at[axis]])[0] for _, cells in rows for axis in "xy"]
    decimal = decimal_mark(numbers, columns.delimiter)
    parts: dict[Side, list[Placement]] = {"top": [], "bottom": []}
    for where, cells in rows:
        if not 0 < len(designator := cells[at["designator"]]) <= _LONGEST_NAME:
            raise ParseError(f"a designator has 1 to {_LONGEST_NAME} letters", where)
        word: str = unstated_side
        if layer is not None:
            word = "".join(cells[layer : layer + 1])
        elif "mirrored" in at:
            word = "bottom" if is_set(cells[at["mirrored"]]) else "top"
        if (sides := sides_named(word)) is None:
            raise ParseError(f"the side should be top or bottom, not {word[:40]!r}", where)
        row_unit = _length(cells[at["unit"]])[1] if "unit" in at else ""
        position = []
        for axis in "xy":
            digits, unit = _length(cells[at[axis]])
            unit = unit or row_unit or columns.units.get(axis, unstated_unit)
            value = table_number(digits, decimal, axis.upper(), where)
            position.append(round(value * MILLIMETRES[unit], 4))
        for side in sides:
            parts[side].append(Placement(designator, *position))
    return parts


def _length(cell: str) -> tuple[str, str]:
    """The number and the unit of a cell such as `25.4mm`."""
    found = re.search(rf"({UNIT})$", cell := cell.lower())
    return (cell[: found.start()].strip(), found[1]) if found else (cell, "")


def _is_negated(parts: dict[Side, list[Placement]], columns: Columns) -> bool:
    """Whether the two sides lie on opposite sides of the origin, which one board's cannot."""
    top, bottom = _sign_of_x(parts["top"]), _sign_of_x(parts["bottom"])
    is_kicad = "posx" in columns.headings
    if bottom < 0 and is_kicad and not parts["top"]:
        raise ParseError(
            "X is negative on the bottom side, and KiCad may have negated it; "
            "choose whether X is negated, or export both sides in one file"
        )
    return top * bottom < 0


def _sign_of_x(parts: Sequence[Placement]) -> int:
    """1 or -1 if nearly all parts are on that side of the origin, and otherwise 0."""
    for sign in (1, -1) if parts else ():
        if fmean(sign * part.x_mm > 0 for part in parts) >= _NEARLY_ALL:
            return sign
    return 0
