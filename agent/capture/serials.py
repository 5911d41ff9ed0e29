"""A board's serial number, from a code in the picture or from its file name."""

import re
from pathlib import PurePath
from typing import NamedTuple

import zxingcpp

from boards.images import Image

MAX_LENGTH = 200


def tidy(serial: str) -> str:
    """Remove a scanner's line ends and separators, which nobody can type into a search."""
    return "".join(character for character in serial if character.isprintable()).strip()[
        :MAX_LENGTH
    ]


class Code(NamedTuple):
    """A serial in a picture, and the centre of its barcode."""

    serial: str
    x: float
    y: float


def read_codes(image: Image, pattern: re.Pattern[str] | None) -> list[Code]:
    """Every code that fits the pattern, from the top of the picture."""
    codes = []
    # The default is text for display, in which a separator reads `<GS>`. A scanner sends it as is.
    barcodes = zxingcpp.read_barcodes(image, text_mode=zxingcpp.TextMode.Plain)
    for found in sorted(barcodes, key=lambda one: one.position.top_left.y):
        first, opposite = found.position.top_left, found.position.bottom_right
        if serial := from_code(found.text, pattern):
            codes.append(Code(serial, (first.x + opposite.x) / 2, (first.y + opposite.y) / 2))
    return codes


def from_code(text: str, pattern: re.Pattern[str] | None) -> str:
    """The serial in a barcode's text. Empty if the text does not fit the pattern."""
    return tidy(_extract(pattern, text) if pattern else text)


def from_file_name(name: str, pattern: re.Pattern[str] | None) -> str:
    """What the pattern finds in the name without its suffix. Empty without a pattern."""
    return tidy(_extract(pattern, PurePath(name).stem)) if pattern else ""


def _extract(pattern: re.Pattern[str], text: str) -> str:
    """The pattern's first group, or the whole match when it has none."""
    match = pattern.search(text)
    return (match[1 if pattern.groups else 0] or "") if match else ""
