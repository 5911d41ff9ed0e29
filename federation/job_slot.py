"""A thread for one of a site's jobs at a time, with a growing pause after each failure."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from federation.jobs import SiteJob
from federation.worker import TaskResult

RETRY_SECONDS = 2.0


class JobSlot:
    """Runs one job at a time off the protocol's thread, which alone calls these methods."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="learning-work")
        self._running: tuple[SiteJob, Future[TaskResult | None]] | None = None
        self._cancelled = threading.Event()
        self._retry_at = 0.0
        self.failures = 0
        self.problem: str | None = None

    @property
    def is_free(self) -> bool:
        return self._running is None and time.monotonic() >= self._retry_at

    def start(
        self,
        job: SiteJob,
        work: Callable[[threading.Event], TaskResult | None],
        on_done: Callable[[], None],
    ) -> None:
        """Begin `work`, which is given the event that cancels it."""
        self._cancelled = threading.Event()
        future = self._executor.submit(work, self._cancelled)
        future.add_done_callback(lambda _: on_done())
        self._running = job, future

    def finished(self, wanted: SiteJob | None) -> Future[TaskResult | None] | None:
        """The outcome of the `wanted` job, once it is done. Any other job is cancelled."""
        if (running := self._running) is None:
            return None
        if running[0] != wanted:
            self.cancel()
        if not running[1].done():
            return None
        self._running = None
        return None if self._cancelled.is_set() else running[1]

    def fail(self, problem: str) -> None:
        self.problem = problem
        self.failures += 1
        self._retry_at = time.monotonic() + min(600, RETRY_SECONDS * 2 ** min(self.failures, 10))

    def forget_failures(self) -> None:
        self.failures, self._retry_at = 0, 0.0

    def cancel(self) -> None:
        self._cancelled.set()

    def close(self) -> None:
        """Wait for the job to end."""
        self._executor.shutdown()
