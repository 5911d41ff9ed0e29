"""The limit on wrong passwords, for every server that takes one."""

import time
from collections import deque

FAILURES_A_MINUTE = 10


class SignInLimit:
    """Counts failed sign-ins by address, so that a guesser locks out nobody elsewhere."""

    def __init__(self) -> None:
        self._failures: deque[tuple[float, str]] = deque(maxlen=10_000)

    def is_reached(self, address: str) -> bool:
        """Whether this address must wait. Its password must then not even be checked."""
        since = time.monotonic() - 60
        recent = sum(who == address and when > since for when, who in self._failures)
        return recent >= FAILURES_A_MINUTE

    def note_failure(self, address: str) -> None:
        """Count a sign-in that was checked and refused."""
        self._failures.append((time.monotonic(), address))
