"""Stations on one machine take turns to train, so that inspection keeps its cores."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

LOCK_VARIABLE = "FEDAOI_TRAINING_LOCK"


@contextmanager
def training_lock() -> Iterator[Callable[[], bool]]:
    """Yields a function that tries for the lock, which ends with the block or the process."""
    path = os.environ.get(LOCK_VARIABLE)
    if not path:
        yield lambda: True
        return
    with Path(path).open("a") as file:

        def try_acquire() -> bool:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return True

        yield try_acquire
