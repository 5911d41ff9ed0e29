"""What the columns of a pick-and-place file hold, and the words for its units and sides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from boards.formats.entries import ParseError
from boards.formats.parsing.tables import column_positions, header_candidates, plain_heading
from boards.formats.parsing.text import is_number

Side = Literal["top", "bottom"]
Unit = Literal["mm", "mil", "inch"]

MILLIMETRES = {
    **dict.fromkeys(("mm", "millimeter", "millimeters", "millimetre", "millimetres"), 1.0),
    **dict.fromkeys(("mil", "mils", "th", "thou"), 0.0254),
    **dict.fromkeys(("in", "inch", "inches"), 25.4),
    **dict.fromkeys(("um", "\xb5m", "\u03bcm", "microns"), 0.001),
    "cm": 10.0,
}
"""In each unit."""
UNIT = "|".join(sorted(MILLIMETRES, key=len, reverse=True))

_AXIS = "center{0} centre{0} mid{0} centroid{0} pos{0} position{0} location{0} sym{0} {0}center "
_AXIS += "{0}centre {0}pos {0}position {0}loc {0}location {0}coord {0}coordinate {0} ref{0}"
_SPELLINGS = {
    "designator": "designator ref refdes reference references refdesignator referencedesignator "
    "part component name",
    "x": _AXIS.format("x"),
    "y": _AXIS.format("y"),
    "side": "side layer tb topbottom",
    "mirrored": "mirror mirrored symmirror flip flipped",
    "unit": "unit units",
}
_FREE_TEXT = ("comment", "description", "value", "val", "footprint", "package")
_WITH_UNIT = re.compile(
    rf"({'|'.join(_SPELLINGS['x'].split() + _SPELLINGS['y'].split())})(?:in)??({UNIT})"
)
_STATED_UNIT = re.compile(
    rf"(?:units?|dimensions?|coordinates|positions|\bx\W+y)\b.{{0,20}}?\b(?!in +\w)({UNIT})\b"
)
_SIDES: dict[str, tuple[Side, ...]] = {
    r"t|f|(top|front)\w*|f(cu|side)|oben|顶层": ("top",),
    r"b|(bot|back)\w*|b(cu|side)|unten|底层": ("bottom",),
    r"both\w*|multilayer": ("top", "bottom"),
    r"(internal|inner|mid|mechanical)\w*|in\d+cu": (),
}


@dataclass(frozen=True)
class Columns:
    first_line: int
    """The number of the first line after the header."""
    delimiter: str
    headings: list[str]
    """Empty for Eagle's files, which have none."""
    positions: dict[str, int]
    units: dict[str, str]
    """For `x` and `y`, the unit that the file states, if it does."""

    @property
    def ends_in_free_text(self) -> bool:
        """Whether a row's last cell may be missing, or hold spaces without quotes.

        Cells that have slipped would look the same, so that needs a side after the position, whose
        word shows that they have not.
        """
        if not self.headings:
            return True
        is_checked = self.positions.get("side", 0) > self.positions["y"]
        return self.delimiter == " " and self.headings[-1] in _FREE_TEXT and is_checked


def find_columns(lines: Sequence[str]) -> Columns:
    """Find the header, or recognise Eagle's rows, which start with name, X, Y and angle."""
    eagle = None
    for line, delimiter, cells in header_candidates(map(_as_header, lines)):
        plain = list(map(plain_heading, cells))
        with_unit = [_WITH_UNIT.fullmatch(heading) for heading in plain]
        headings = [found[1] if found else one for found, one in zip(with_unit, plain, strict=True)]
        positions = column_positions(headings, _SPELLINGS)
        if {"designator", "x", "y"} <= positions.keys():
            notes = [*lines[: line - 1], *(one for one in lines[line:] if one.startswith("#"))]
            stated = next(filter(None, (_STATED_UNIT.search(one.lower()) for one in notes)), None)
            units = {
                axis: found.groups()[-1]
                for axis in "xy"
                if (found := with_unit[positions[axis]] or stated)
            }
            return Columns(line + 1, delimiter, headings, positions, units)
        if not any(lines[: line - 1]) and _is_eagle_row(cells):
            eagle = Columns(line, delimiter, [], {"designator": 0, "x": 1, "y": 2}, {})
    if eagle:
        return eagle
    raise ParseError("no row names the columns of a pick-and-place file: Designator, X and Y")


def _as_header(line: str) -> str:
    """Join the words of `Mid X` and `X (mm)`, which are one heading even where spaces part them."""
    line = line[:10_000].lower().lstrip("#! ").rstrip()
    line = re.sub(r"\b(\w{1,10}) x\b(.{1,40}?\b\1) y\b", r"\1x\2y", line)
    return re.sub(r" (?=[(\[])", "", line)


def _is_eagle_row(cells: list[str]) -> bool:
    """Eagle writes positions with decimals, which tells them from a package such as 0805."""
    numbers = len(cells) >= 4 and all(map(is_number, cells[1:4])) and not is_number(cells[0])
    return numbers and all(re.search(r"\d[.,]\d", cell) for cell in cells[1:3])


def sides_named(cell: str) -> tuple[Side, ...] | None:
    """The sides from which a part on this layer is seen, or None if the word is no layer."""
    word = plain_heading(cell)
    return next((sides for words, sides in _SIDES.items() if re.fullmatch(words, word)), None)


def side_column(columns: Columns, rows: Sequence[Sequence[str]]) -> int | None:
    """The column that gives each part's side: by its heading, or else by the words in it."""
    if "side" in columns.positions:
        return columns.positions["side"]
    for at in range(min(map(len, rows), default=0)):
        words = {plain_heading(row[at]) for row in rows}
        # A column of nothing but `F` or `B` is as likely to hold a tolerance or a revision.
        is_telling = {"t", "b"} <= words or any(len(word) > 1 for word in words)
        if is_telling and all(sides_named(word) is not None for word in words):
            return at
    named = (at for at, one in enumerate(columns.headings) if re.search("side|layer", one))
    return next(named, None)
