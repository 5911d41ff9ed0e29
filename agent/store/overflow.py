"""A file whose room is claimed in advance, so that it can still be written on a full disk."""

import os
import zlib
from pathlib import Path

SIZE_BYTES = 16_000_000
_END = bytes(4)


class Overflow:
    """Keeps entries as a length and compressed data, whose checksum exposes one cut short."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._end = 0

    def open(self) -> list[bytes]:
        """Claim the room, and return what an earlier run left."""
        with os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o640), "r+b") as file:
            size = self._path.stat().st_size
            try:
                os.posix_fallocate(file.fileno(), 0, SIZE_BYTES)
            except OSError:
                file.truncate(size)  # give back a partial claim, as the database needs the room
            entries = []
            while 0 < (length := int.from_bytes(file.read(len(_END)))) < SIZE_BYTES:
                try:
                    entries.append(zlib.decompress(file.read(length)))
                except zlib.error:
                    break
                self._end = file.tell()
        return entries

    def append(self, entry: bytes) -> bool:
        """Whether the entry is now on disk."""
        data = zlib.compress(entry)
        data = len(data).to_bytes(len(_END)) + data
        if not self._write(data + _END, self._end):
            return False
        self._end += len(data)
        return True

    def clear(self) -> None:
        """Drop all entries, and keep the room."""
        if self._end and self._write(_END, 0):
            self._end = 0

    def _write(self, data: bytes, position: int) -> bool:
        if position + len(data) > SIZE_BYTES:
            return False
        try:
            with self._path.open("r+b") as file:
                file.seek(position)
                file.write(data)
                file.flush()
                os.fdatasync(file.fileno())
        except OSError:
            return False
        return True
