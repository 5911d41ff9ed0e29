"""Tells a connection that keeps dropping from one that is merely up just now."""

import time
from collections import deque

DROPS, WINDOW_SECONDS, STEADY_SECONDS = 4, 60.0, 15.0
LIKELY_CAUSE = (
    "Another machine is probably using the same name and keys, as after cloning a disk. "
    "If not, check the network"
)


class Flapping:
    """True while a connection keeps dropping, as when two clients use the same id."""

    def __init__(self) -> None:
        self._drops: deque[float] = deque(maxlen=DROPS)

    def note_drop(self) -> None:
        """Count the loss of an established connection."""
        self._drops.append(time.monotonic())

    def __bool__(self) -> bool:
        drops, now = list(self._drops), time.monotonic()
        often = len(drops) == DROPS and drops[-1] - drops[0] < WINDOW_SECONDS
        return often and now - drops[-1] < STEADY_SECONDS
