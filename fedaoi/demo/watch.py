"""Waiting in the demo, which ends as soon as a service, a script or the person stops it."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

from fedaoi.demo.processes import Processes
from service.errors import ServiceError

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")
_PATIENCE_SECONDS = 900


class Stopped(Exception):
    """The demo was stopped by Ctrl-C or SIGTERM."""


class Supervisor:
    """Runs scripts in `threads`, and watches them and the `processes` from the main thread."""

    def __init__(self, processes: Processes, threads: Executor, stop: threading.Event) -> None:
        self._processes, self._threads, self._stop = processes, threads, stop
        self._scripts: list[Future[Any]] = []
        self._said: set[str] = set()

    def start(
        self, script: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Future[Result]]:
        """Run the script for each item, side by side. `pause` raises what a script raises."""
        started = [self._threads.submit(script, item) for item in items]
        self._scripts += started
        return started

    def each(self, script: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Run the script for each item, side by side, and wait for the results."""
        started = self.start(script, items)
        self.until(lambda: all(one.done() for one in started), "its scripts to end")
        self._processes.check()
        return [one.result() for one in started]

    def until(self, done: Callable[[], object], what: str) -> None:
        """Wait for `done` to be true. `what` names it in the error if that takes too long."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done():
            if time.monotonic() > deadline:
                raise ServiceError(f"the demo waited {_PATIENCE_SECONDS} seconds for {what}")
            self.pause()

    def pause(self) -> None:
        """Sleep for a moment. Raises `Stopped`, or what ended a service or a script."""
        if self._stop.wait(0.5):
            raise Stopped
        self._processes.check()
        for script in self._scripts:
            if script.done():
                script.result()

    def say_once(self, message: str) -> None:
        """Log a message, unless it has been logged before."""
        if message not in self._said:
            self._said.add(message)
            log.info("%s", message)
