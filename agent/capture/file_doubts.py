"""Whether a watched file is whole, and whether it can be of the board now in the station."""

import logging
import time
from collections import deque

import numpy as np

from agent.capture.folder_listing import Sighting

log = logging.getLogger(__name__)

_BLOCK_BYTES = 4096
_UNCOMPRESSED = (b"BM", b"II", b"MM")
_BOARDS_TO_LEARN, _LEEWAY = 2, 1.25
UNSEEN_SECONDS = 15.0
OLD_SECONDS = 600.0
_STEADY_SECONDS = 3.0


def zero_share(data: bytes) -> float:
    """The share of a BMP's or TIFF's blocks that are zeros. A JPEG or PNG would not decode."""
    blocks = len(data) // _BLOCK_BYTES
    if not (blocks and data.startswith(_UNCOMPRESSED)):
        return 0.0
    words = np.frombuffer(data, np.uint64, blocks * _BLOCK_BYTES // 8)
    return float(1 - words.reshape(blocks, -1).any(axis=1).mean())


class UnwrittenParts:
    """A writer may set a file's size first and fill it later. Until then it decodes, partly black.

    A black border has such zeros too, and then every file does, however long it rests.
    """

    def __init__(self) -> None:
        self._rested: deque[float] = deque(maxlen=_BOARDS_TO_LEARN)
        self._usual = 0.0

    def suspects(self, share: float) -> bool:
        """Whether a file with this `zero_share` may still be being written."""
        return share > self._usual

    def note_finished(self, share: float) -> None:
        """Tell of each file that is inspected, with the share that it ended with."""
        self._rested.append(share if self.suspects(share) else 0.0)
        if len(self._rested) == _BOARDS_TO_LEARN and all(self._rested):
            self._usual = _LEEWAY * max(self._rested)


class Freshness:
    """A file is fresh if it was seen to arrive, and was not written long before that."""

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
