"""Reading a TOML file as editors save it, with errors that name the line and the mend."""

import re
import tomllib
from pathlib import Path
from typing import Any

from fileio.text import decode
from service.errors import ServiceError

MAX_BYTES = 1_000_000

_HINTS = (
    (r"[\u2018\u2019\u201c\u201d]", "replace the curly quotes with straight ones"),
    (r"\xa0", "replace the non-breaking space with a plain one"),
    (r'=.*"[^"]*\\', "write a path with / or put it in 'single quotes'"),
    (r"=\s*-?\d+,\d", "write decimals with a point, as in 0.5"),
    (r"(?i)=\s*(true|false|yes|no|on|off)\s*(#|$)", "write true or false, in lower case"),
    (r"^\s*(;|//)", "a comment starts with #"),
    (r"^\s*[\w-]+\s*:", "write a setting as key = value"),
    (r"=\s*[A-Za-z/.~]", 'put text in "quotes"'),
)


def read_text(path: Path) -> str:
    """The text of a config file. Raises `ServiceError` if it is too large or no text."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ServiceError(f"{path}: cannot read the config file: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ServiceError(f"{path}: a config file may hold at most {MAX_BYTES:,} bytes")
    try:
        return decode(data).text
    except UnicodeError as error:
        raise ServiceError(f"{path}: {error}") from None


def parse(path: Path, text: str) -> dict[str, Any]:
    """Parse TOML. Raises `ServiceError`, with the line and a likely mend."""
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ServiceError(f"{path}: the values are nested too deeply") from None
    except ValueError as error:
        raise ServiceError(_explain(path, text, str(error))) from None


def _explain(path: Path, text: str, message: str) -> str:
    """Put a TOML error in words. The line itself is never quoted: it may hold a password."""
    place = re.search(r" \(at line (\d+), column \d+\)", message)
    lines = text.split("\n")
    number = int(place[1]) if place else len(text.rstrip().split("\n"))
    cause = message.partition(" (at ")[0]
    hints = [hint for pattern, hint in _HINTS if re.search(pattern, lines[number - 1][:500])]
    return "; ".join([f"{path}, line {number}: not valid TOML: {cause}", *hints[:1]])
