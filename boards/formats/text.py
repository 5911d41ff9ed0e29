"""Text and numbers as people and their programs save them."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import charset_normalizer

from boards.formats import limits
from boards.formats.entries import Fault

_LARGEST_NUMBER = 1e9
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WINDOWS_ENCODINGS = ["gb18030", "cp950", "cp932", "cp949", "cp1251", "cp1252"]
_BYTES_TO_GUESS_FROM = 100
_DECLARATION = re.compile(rb"\s*<\?xml[^>]{0,60}encoding\s*=\s*[\"']([\w-]+)")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        size = path.stat().st_size
        if size > limit:
            raise Fault(f"the file has {size:,} bytes, over the limit of {limit:,}")
        return path.read_bytes()
    except OSError as error:
        raise Fault(f"cannot be read: {error.strerror}") from None


def decode(data: bytes) -> tuple[str, str]:
    """The text with Unix line ends, and the encoding's name if it had to be guessed."""
    text, guess = _decode(data)
    if "\0" in text:
        raise Fault("the file holds binary data, not text")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined together carry byte-order marks in the middle.
    return text.replace("\ufeff", "").rstrip("\x1a"), guess


def _decode(data: bytes) -> tuple[str, str]:
    wide = next((name for mark, name in _BOMS.items() if data.startswith(mark)), None)
    if not wide and data[:2].count(0) == 1 and len(data) > 1:
        wide = "utf-16-le" if data[0] else "utf-16-be"
    declared = _DECLARATION.match(data)
    encodings = [wide] if wide else ["utf-8", *([declared[1].decode()] if declared else [])]
    # Western text has an accent here and there, while other scripts fill whole words.
    if not wide and not data.isascii() and not re.search(rb"[\x80-\xff]{3}", data):
        encodings.append("cp1252")
    for encoding in encodings:
        try:
            return data.decode(encoding), ""
        except (ValueError, LookupError):
            continue
    if not wide and sum(byte > 127 for byte in data[:100_000]) < _BYTES_TO_GUESS_FROM:
        # A few words give statistics nothing to go on, and most boards are made in China.
        with suppress(UnicodeDecodeError):
            return data.decode("gb2312"), "gb2312"
    best = charset_normalizer.from_bytes(data, cp_isolation=_WINDOWS_ENCODINGS).best()
    if wide or best is None:
        raise Fault("the text encoding is unknown or the file is damaged; save it as UTF-8")
    return str(best), best.encoding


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
        if started or is_number(cells[0]) or sum(map(is_number, cells)) >= 3:
            started = True
            yield where, cells
        elif len(titles) < limits.TITLE_ROWS:
            titles.append((where, line))
        else:
            break
    if titles and not started:
        # Such a file must never pass for the empty file of a clean board.
        where, line = titles[0]
        raise Fault(f"expected a box, found {line[:60]!r}", where)


def _cells(line: str) -> list[str]:
    if line.count(",") >= 4 and len(line.replace(";", " ").split()) < 5:
        line = line.replace(",", " ")  # Too few cells for these to be decimal commas.
    cells = (cell.strip(",\"'") for cell in line.replace(";", " ").split())
    return [cell for cell in cells if cell] or [line]


def number(value: object, what: str, where: str = "") -> float:
    """A finite number, from itself or from text with a decimal point or comma."""
    if value is None or value == "":
        raise Fault(f"{what} is missing", where)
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
        raise Fault(f"{what} should be a number, not {repr(value)[:40]}", where)
    return result


def is_number(cell: str) -> bool:
    try:
        number(cell, "")
    except Fault:
        return False
    return True


def stated_size(width: object, height: object) -> tuple[int, int] | None:
    """An image size, if the file gives a usable one. Tools often write 0 or nothing."""
    try:
        size = round(number(width, "width")), round(number(height, "height"))
    except Fault:
        return None
    return size if min(size) > 0 else None
