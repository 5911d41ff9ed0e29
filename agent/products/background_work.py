"""The thread, the child process and the retries that teaching, proving and naming have in common.

There is no queue. Each step compares what is stored with what has been done, so a restart forgets
nothing, and a running job can be dropped at any time.
"""

import logging
import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from agent.error_boundary import ErrorBoundary
from boards.errors import DataError
from models.errors import ModelError
from service.errors import ServiceError
from service.job import JobCancelled, Worker

log = logging.getLogger(__name__)

Result = TypeVar("Result")

POLL_SECONDS = 0.3
RETRY_SECONDS = 30.0
_FORESEEN = ServiceError, ModelError, DataError, OSError, sqlite3.Error


@dataclass(frozen=True)
class _Failure:
    inputs: object
    message: str
    retry_at: float


class Failures:
    """The last failure of the work on each subject, such as a product. Safe from any thread.

    Work that has failed is tried again after a while, or as soon as its inputs change.
    """

    def __init__(self, activity: str) -> None:
        self._activity = activity
        self._last: dict[str, _Failure] = {}

    @property
    def subjects(self) -> list[str]:
        """Those whose last try has failed."""
        return list(self._last)

    def note(self, subject: str, inputs: object, error: Exception, retry_seconds: float) -> None:
        """Record a failure, and log it unless it only repeats the last one."""
        if self.problem_with(subject, inputs) != str(error):
            log.warning("%s failed for %r: %s", self._activity, subject, error)
        self._last[subject] = _Failure(inputs, str(error), time.monotonic() + retry_seconds)

    def forget(self, subject: str) -> None:
        """Let the subject be tried again at once."""
        self._last.pop(subject, None)

    def problem(self, subject: str) -> str:
        """Why the last try failed, whatever its inputs were. It is empty if it did not."""
        failure = self._last.get(subject)
        return failure.message if failure else ""

    def problem_with(self, subject: str, inputs: object) -> str:
        """`problem`, if the last try had these very inputs."""
        failure = self._last.get(subject)
        return failure.message if failure and failure.inputs == inputs else ""

    def may_try(self, subject: str, inputs: object) -> bool:
        """False while a failure with these inputs is too recent."""
        failure = self._last.get(subject)
        return not failure or failure.inputs != inputs or failure.retry_at <= time.monotonic()


class BackgroundWork(ABC, Generic[Result]):
    """Repeats `_step` on a thread that no error ends. A step runs slow work in a child process."""

    def __init__(self, activity: str, niceness: int, threads: int = 1) -> None:
        self._failures = Failures(activity)
        self._errors = ErrorBoundary(activity)
        self._worker = Worker[str, Result](niceness, threads)
        self._stop, self._woken = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=activity.lower(), daemon=True)

    def start(self) -> None:
        """Begin with whatever was left undone."""
        self.wake()
        self._thread.start()

    def stop(self) -> None:
        """End the thread. A running job is dropped, and is due again at the next start."""
        self._stop.set()
        self.wake()
        if self._thread.is_alive():
            self._thread.join(2)

    def wake(self) -> None:
        """Say that work may have become due."""
        self._woken.set()

    @abstractmethod
    def _step(self) -> None:
        """Do the work that is due."""

    def _pause(self) -> None:
        """Wait between two steps."""
        self._woken.wait(POLL_SECONDS)
        self._woken.clear()

    def _retry_seconds(self, error: Exception) -> float:
        """How long to wait before the same inputs are tried again."""
        return RETRY_SECONDS

    def _run(self) -> None:
        self._pause()
        while not self._stop.is_set():
            with self._errors, suppress(sqlite3.Error):  # the disk alarm reports database faults
                self._step()
            self._pause()

    @contextmanager
    def _attempt(self, subject: str, inputs: object) -> Iterator[None]:
        """Record whether the block succeeds or fails. One whose job is dropped does neither."""
        try:
            yield
        except JobCancelled:
            pass
        except Exception as error:
            if not isinstance(error, _FORESEEN):
                log.exception("Unforeseen error")
            self._failures.note(subject, inputs, error, self._retry_seconds(error))
        else:
            self._failures.forget(subject)

    def _in_child(
        self, subject: str, call: Callable[[], Result], is_dropped: Callable[[], bool]
    ) -> Result:
        """Run a job. Raises `JobCancelled` once it is dropped or the station stops."""
        return self._worker.run(subject, call, lambda: self._stop.is_set() or is_dropped())

    def _progress_of(self, subject: str) -> float | None:
        """The share that is done of the subject's running job, or None if it has none."""
        run = self._worker.status()
        return (run.progress or 0.0) if run and run.key == subject else None
