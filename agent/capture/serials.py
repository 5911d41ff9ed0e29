"""A board's serial number, from a code in the picture or from its file name."""

import re
from pathlib import PurePath

import zxingcpp

from boards.images import Image

MAX_LENGTH = 200


def tidy(serial: str) -> str:
    """Remove a scanner's line ends and separators, which nobody can type into a search."""
    return "".join(character for character in serial if character.isprintable()).strip()[
        :MAX_LENGTH
    ]


def from_barcode(image: Image, pattern: re.Pattern[str] | None) -> str:
    """The first code that fits the pattern, reading from the top of the picture."""
    codes = sorted(zxingcpp.read_barcodes(image), key=lambda code: code.position.top_left.y)
    serials = (_extract(pattern, code.text) if pattern else code.text for code in codes)
    return tidy(next(filter(None, serials), ""))


def from_file_name(name: str, pattern: re.Pattern[str] | None) -> str:
    """What the pattern finds in the name without its suffix. Empty without a pattern."""
    return tidy(_extract(pattern, PurePath(name).stem)) if pattern else ""


def _extract(pattern: re.Pattern[str], text: str) -> str:
    """The pattern's first group, or the whole match when it has none."""
    match = pattern.search(text)
    return (match[1 if pattern.groups else 0] or "") if match else ""
