"""Text and numbers as people and their programs save them."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import chardet

from boards.formats import limits
from boards.formats.entries import ParseError

_LARGEST_NUMBER = 1e9
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# With more code pages on offer, a Western file with one accent is often taken for another.
_WINDOWS = ("cp1252", "gb18030", "cp950", "cp932")
_PLAIN = re.compile(rb"[ -~\t\r\n]*")
_DECIMAL = re.compile(r"[0-9]{1,9}(?:\.[0-9]*)?")
_FRACTION = re.compile(r"0?[.,]\d+")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        size = path.stat().st_size
        if size > limit:
            raise ParseError(f"the file has {size:,} bytes, over the limit of {limit:,}")
        return path.read_bytes()
    except OSError as error:
        raise ParseError(f"cannot be read: {error.strerror}") from None


def decode(data: bytes) -> tuple[str, str]:
    """The text with Unix line ends, and the encoding's name if it is one that may be mistaken."""
    try:
        text = data.decode(encoding := _encoding(data))
    except UnicodeDecodeError:
        raise ParseError("the text encoding is unknown or damaged; save it as UTF-8") from None
    if "\0" in text:
        raise ParseError("the file holds binary data, not text; save it as UTF-8")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    is_usual = encoding.lower() in (*_UNICODE, "windows-1252")
    # Files that were joined together carry byte-order marks in the middle.
    return text.replace("\ufeff", "").rstrip("\x1a"), "" if is_usual else encoding


def _encoding(data: bytes) -> str:
    if _PLAIN.fullmatch(data):  # asking chardet would add half again to reading a YOLO set
        return "ascii"
    found = chardet.detect(data, include_encodings=_UNICODE + _WINDOWS, max_bytes=len(data) + 1)
    return found["encoding"] or "utf-8"


def numbered_lines(text: str) -> Iterator[tuple[str, str]]:
    """Each line's place and stripped text, without blank rows and # comments."""
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip()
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
