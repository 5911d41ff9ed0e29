"""Text and numbers as people and their programs save them."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from boards.formats import limits
from boards.formats.entries import ParseError
from fileio.text import Decoded, decode

_LARGEST_NUMBER = 1e9
# Files that were joined with `cat` or `copy` have byte-order and end-of-file marks between lines.
BLANK = " \t\xa0\u3000\ufeff\x1a"
_DECIMAL = re.compile(r"[0-9]{1,9}(?:\.[0-9]*)?")
_FRACTION = re.compile(r"0?[.,]\d+")


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes."""
    try:
        if (size := path.stat().st_size) > limit:
            raise ParseError(f"the file has {size:,} bytes, over the limit of {limit:,}")
        return path.read_bytes()
    except OSError as error:
        raise ParseError(f"cannot be read: {error.strerror}") from None


def read_text(path: Path, limit: int) -> Decoded:
    """The text of a file of at most `limit` bytes, and its encoding."""
    try:
        return decode(read_bytes(path, limit))
    except UnicodeError as error:
        raise ParseError(str(error)) from None


def numbered_lines(text: str) -> Iterator[tuple[str, str]]:
    """Each line's place and stripped text, without blank rows and # comments."""
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip(BLANK).strip()
        if line.strip(",; \t") and not line.startswith("#"):
            yield f"line {number}", line


def rows_of_numbers(text: str) -> Iterator[tuple[str, list[str]]]:
    """The cells of each row of a label file that has no header, past any title rows."""
    titles: list[tuple[str, str]] = []
    started = False
    for where, line in numbered_lines(text):
        cells = _cells(line.partition(" #")[0])
        if started or _is_data(cells):
            started = True
            yield where, cells
        elif len(titles) < limits.TITLE_ROWS:
            titles.append((where, line))
        else:
            break
    if titles and not started:
        # Such a file must never pass for the empty file of a clean board.
        where, line = titles[0]
        raise ParseError(f"expected a box, found {line[:60]!r}", where)


def _is_data(cells: list[str]) -> bool:
    """A damaged row must not be skipped as a title, so any share of an image makes it data."""
    if is_number(cells[0]) or any(map(_FRACTION.fullmatch, cells)):
        return True
    return sum(map(is_number, cells)) >= 3


def _cells(line: str) -> list[str]:
    if line.count(",") >= 4 and len(line.replace(";", " ").split()) < 5:
        line = line.replace(",", " ")  # Too few cells for these to be decimal commas.
    cells = (cell.strip(",\"'") for cell in line.replace(";", " ").split())
    return [cell for cell in cells if cell] or [line]


def number(value: object, what: str, where: str = "") -> float:
    """A finite number, from itself or from text with a decimal point or comma."""
    if isinstance(value, str) and _DECIMAL.fullmatch(value):  # nearly every cell of a large set
        return float(value)
    if value is None or value == "":
        raise ParseError(f"{what} is missing", where)
    result = float("nan")
    try:
        if isinstance(value, str) and "_" not in value:
            plain = value if value.isascii() else unicodedata.normalize("NFKC", value)
            result = float(plain.replace(",", ".").replace("\u2212", "-"))
        elif isinstance(value, int | float) and not isinstance(value, bool):
            result = float(value)
    except (ValueError, OverflowError):
        pass
    if not abs(result) < _LARGEST_NUMBER:
        raise ParseError(f"{what} should be a number, not {repr(value)[:40]}", where)
    return result


@lru_cache(maxsize=256)
def is_number(cell: str) -> bool:
    try:
        number(cell, "")
    except ParseError:
        return False
    return True


def stated_size(width: object, height: object) -> tuple[int, int] | None:
    """An image size, if the file gives a usable one. Tools often write 0 or nothing."""
    try:
        size = round(number(width, "width")), round(number(height, "height"))
    except ParseError:
        return None
    return size if min(size) > 0 else None
