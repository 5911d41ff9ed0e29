"""The hash by which a file's content is named and checked."""

import hashlib
from pathlib import Path


def file_hash(path: Path) -> str:
    """A file's SHA-256, in hexadecimal. The file is read in pieces."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
