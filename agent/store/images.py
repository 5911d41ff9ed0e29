"""Image files in the state folder. The database names them by their path inside it."""

import hashlib
import io
import time
from pathlib import Path

from boards.images import Image, encode_image, picture_suffix
from fileio.atomic import sync, write_atomically
from fileio.hashing import file_hash

_SIGNATURES = {b"\xff\xd8": ".jpg", b"\x89P": ".png", b"BM": ".bmp", b"II": ".tif", b"MM": ".tif"}


def encoded(image: Image) -> bytes:
    """The JPEG file in which pixels are stored.

    It must be close to them, since it may teach a reference that then judges the camera's frames.
    """
    return encode_image(image, quality=95, full_chroma=True)


def content_hash(data: bytes) -> str:
    """SHA-256 in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def suffix_of(data: bytes) -> str:
    """The file name's ending that suits an image's content."""
    return _SIGNATURES.get(data[:2]) or picture_suffix(io.BytesIO(data)) or ".bin"


class Images:
    """Inspected boards' images by day, and golden boards by content."""

    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir

    def path(self, name: str) -> Path:
        """Where an image is, from the name that the database has for it."""
        return self.state_dir / name

    def golden_path(self, name: str) -> Path:
        """Where a golden board is, from the name that `add_golden` returned."""
        return self.state_dir / "golden" / name

    def add(self, uid: str, data: bytes) -> str:
        """Write an image and return its name. Only `secure` waits for the disk."""
        name = f"images/{time.strftime('%Y-%m-%d')}/{uid}{suffix_of(data)}"
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.write_bytes(data)
        except OSError:
            path.unlink(missing_ok=True)
            raise
        return name

    def holds(self, name: str, expected_hash: str) -> bool:
        """Whether this image is on disk, with exactly this content."""
        try:
            return file_hash(self.path(name)) == expected_hash
        except OSError:
            return False

    def secure(self, name: str) -> None:
        """Make sure that a power cut cannot take this image."""
        path = self.path(name)
        sync(path)
        sync(path.parent)

    def add_golden(self, data: bytes) -> str:
        """Store a golden board by its content. It is never removed, as old verdicts show it."""
        name = content_hash(data)[:16] + suffix_of(data)
        if not self.golden_path(name).exists():
            write_atomically(self.golden_path(name), data)
        return name
