"""What every daemon does around its work: logging, stop signals and owning its state folder."""

import fcntl
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from service.errors import ServiceError

LOCK = "service.lock"
_SYSLOG_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


class _JournalFormatter(logging.Formatter):
    """The journal adds the time itself, and reads the priority from a prefix on each line."""

    def format(self, record: logging.LogRecord) -> str:
        priority = _SYSLOG_PRIORITY.get(record.levelno, 2)
        return "\n".join(f"<{priority}>{line}" for line in super().format(record).splitlines())


def _writes_to_journal() -> bool:
    """A desktop's terminal inherits the variable too, so it is compared with the stream."""
    if "JOURNAL_STREAM" not in os.environ:
        return False
    stream = os.fstat(2)
    return os.environ["JOURNAL_STREAM"] == f"{stream.st_dev}:{stream.st_ino}"


def print_error(text: str) -> None:
    """Print the message that a command fails with, so that the journal files it as an error."""
    prefix = f"<{_SYSLOG_PRIORITY[logging.ERROR]}>" if _writes_to_journal() else ""
    print(prefix + text.replace("\n", "\n" + prefix), file=sys.stderr)


def configure_logging() -> None:
    """Log to standard error, in the journal's format if that is where it leads."""
    handler = logging.StreamHandler()
    if _writes_to_journal():
        handler.setFormatter(_JournalFormatter())
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%X"))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set."""
    stop = threading.Event()

    def request_stop(*_: object) -> None:
        # The handler may interrupt the main thread while that holds the event's own lock.
        threading.Thread(target=stop.set, name="stop").start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, request_stop)
    return stop


def is_running(folder: Path) -> bool:
    """Whether a service holds this state folder."""
    try:
        with (folder / LOCK).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def lock_state_dir(folder: Path) -> Iterator[None]:
    """Keep a second service out of this folder. The lock ends with the process, however it dies."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOCK).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ServiceError(f"{folder}: another running service uses this state_dir") from None
        yield
