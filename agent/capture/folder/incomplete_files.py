"""Whether a watched file is whole, and whether it can be of the board now in the station."""

import logging
import time
from collections import deque

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from agent.capture.folder.listing import Sighting

log = logging.getLogger(__name__)

_BLOCK_BYTES = 4096
_JPEG_OR_PNG = (b"\xff\xd8", b"\x89P")
_BOARDS_TO_LEARN, _LEEWAY = 2, 1.25
REMEMBERED_FILES = 256
UNSEEN_SECONDS = 15.0
OLD_SECONDS = 600.0
_STEADY_SECONDS = 3.0


class UnwrittenParts:
    """Finds the parts of a file, such as a BMP or TIFF, that its writer has not reached yet.

    A writer may set the size first, which leaves zeros, or write over an older picture in place,
    which leaves blocks that a sensor's noise would have changed. A black border has zeros too,
    but then every file has about as many, however long it rests.
    """

    def __init__(self) -> None:
        self._rested: deque[float] = deque(maxlen=_BOARDS_TO_LEARN)
        self._usual = 0.0
        self._checksums: LRUCache[str, NDArray[np.uint64]] = LRUCache(REMEMBERED_FILES)
        """By file name, one for each block of its last picture."""

    def share(self, name: str, data: bytes) -> float:
        """The share of the file's blocks that are zeros, or are left from its last picture."""
        if not len(blocks := _blocks(data)):
            return 0.0
        brightest, before = blocks.max(axis=1), self._checksums.get(name)
        unwritten = brightest == 0
        if before is not None and len(before) == len(blocks):
            is_same = blocks.sum(axis=1) == before
            if not is_same.all():  # an identical file was only touched, and is complete
                # A flat block, as in glare, is the same in every picture, so it proves nothing.
                unwritten |= is_same & (blocks.min(axis=1) != brightest)
        return float(unwritten.mean())

    def remember(self, name: str, data: bytes) -> None:
        """Keep what tells this picture from the next that is written over it."""
        self._checksums.pop(name, None)
        if len(blocks := _blocks(data)):
            self._checksums[name] = blocks.sum(axis=1)

    def suspects(self, share: float) -> bool:
        """Whether a file with this `share` may still be being written."""
        return share > self._usual

    def note_finished(self, share: float) -> None:
        """Tell of each file that is inspected, with the share that it ended with."""
        self._rested.append(share if self.suspects(share) else 0.0)
        # Only a steady share is learnt as usual. The shares that interrupted writers leave vary.
        least, most = min(self._rested), max(self._rested)
        if len(self._rested) == _BOARDS_TO_LEARN and 0 < most <= _LEEWAY * least:
            self._usual = _LEEWAY * most


def _blocks(data: bytes) -> NDArray[np.uint64]:
    """A row for each block. A JPEG or PNG has none, as it decodes only when it is whole."""
    count = 0 if data.startswith(_JPEG_OR_PNG) else len(data) // _BLOCK_BYTES
    return np.frombuffer(data, np.uint64, count * _BLOCK_BYTES // 8).reshape(-1, _BLOCK_BYTES // 8)


class Freshness:
    """Tells whether a file is fresh: seen to arrive, and not written long before that."""

    def __init__(self) -> None:
        self._clock_lag = 0.0
        self._last_old: tuple[float, float] | None = None

    def is_fresh(self, sighting: Sighting) -> bool:
        now = time.monotonic()
        if now - sighting.absent_at > UNSEEN_SECONDS:
            return False
        age = time.time() - sighting.modified
        if min(age, abs(age - self._clock_lag)) < OLD_SECONDS:
            return True
        # Old files that are copied in have any age. A slow clock makes all files equally old.
        last, self._last_old = self._last_old, (now, age)
        if last and abs(age - last[1]) < min(_STEADY_SECONDS, (now - last[0] - 1) / 2):
            log.warning("The clock that stamps the folder's files is %.0f seconds slow", age)
            self._clock_lag = age
            return True
        if last is None:
            log.warning("A file came that is %.0f seconds old. Such files get no PLC signal", age)
        return False
