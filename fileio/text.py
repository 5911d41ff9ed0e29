"""Decoding the text files that people save, and telling what other files are."""

import io
from typing import NamedTuple

import chardet


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes) -> Decoded:
    """The text in the encoding that chardet finds. Raises `UnicodeError` if it finds none."""
    encoding = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data) + 1,
        prefer_superset=True,
        no_match_encoding=None,
    )["encoding"]
    if encoding is None:
        raise UnicodeError("the file is not text, or is damaged; save it as UTF-8 text")
    return Decoded(io.TextIOWrapper(io.BytesIO(data), encoding).read(), encoding)


def media_type(start: bytes) -> str:
    """What a file is by its first bytes, such as `text/plain` or `image/heic`."""
    return chardet.detect(start)["mime_type"] or "application/octet-stream"
