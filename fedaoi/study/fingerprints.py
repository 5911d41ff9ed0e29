"""Telling boards apart by what they hold, wherever their files are."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from boards.images import read_bytes
from boards.samples import Sample


def fingerprint_of(image: Path) -> str:
    return _of_file(image, image.stat().st_mtime_ns)


@cache
def _of_file(image: Path, _changed: int) -> str:
    return hashlib.sha256(read_bytes(image)).hexdigest()


def fingerprint_boards(boards: Iterable[Sample]) -> str:
    digest = hashlib.sha256()
    for sample in boards:
        files = [fingerprint_of(path) for path in (sample.image, sample.golden) if path]
        facts = (files, sample.group, sample.boxes.labels, sorted(sample.annotated_classes or ()))
        digest.update(repr(facts).encode() + sample.boxes.xyxy.tobytes())
    return digest.hexdigest()
