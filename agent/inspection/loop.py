"""The inspection loop: one thread that gives every capture exactly one verdict, in order."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from queue import Empty, SimpleQueue

from agent.capture.source import Capture
from agent.error_boundary import ErrorBoundary

MAX_WAITING_FRAMES = 8
STALLED_SECONDS = 30.0
_IDLE_SECONDS = 0.2
_DRAIN_SECONDS = 2.0
_FAULT = "the station's software failed on this board; the log has the details"


class InspectionLoop:
    """Hands each capture in turn to `process`, which gives it a verdict and resolves it.

    `between_boards` runs after each board, and several times a second while none comes.
    """

    def __init__(
        self, process: Callable[[Capture], None], between_boards: Callable[[], None]
    ) -> None:
        self._process = process
        self._between_boards = between_boards
        self._processing = ErrorBoundary("Giving a verdict")
        self._upkeep = ErrorBoundary("The work between boards")
        self._captures: SimpleQueue[Capture] = SimpleQueue()
        self._stop_by: float | None = None
        self._last_turn = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="inspection", daemon=True)

    @property
    def backlog(self) -> int:
        """The number of captures that wait for a verdict."""
        return self._captures.qsize()

    @property
    def running(self) -> bool:
        """Whether the loop's thread is alive."""
        return self._thread.is_alive()

    def start(self) -> None:
        """Start the loop's thread."""
        self._last_turn = time.monotonic()
        self._thread.start()

    def stop(self) -> None:
        """End the loop, once the boards that are still waiting have a verdict."""
        self._stop_by = time.monotonic() + _DRAIN_SECONDS
        self._thread.join(_DRAIN_SECONDS + 2)

    def problem(self) -> str | None:
        """An alarm's text, when the loop has ended or one board takes too long."""
        if not self.running:
            return "The inspection loop is not running."
        if time.monotonic() - self._last_turn > STALLED_SECONDS:
            return "The inspection loop is stuck."
        return None

    def software_problem(self) -> str | None:
        """An alarm's text, while a step of the loop raises."""
        return self._processing.problem or self._upkeep.problem

    def submit(self, capture: Capture) -> None:
        """Queue a capture, from any thread."""
        # Files wait in their folder and uploads are refused, but a belt cannot be told to wait.
        if capture.frame is not None and self.backlog >= MAX_WAITING_FRAMES:
            reason = "boards arrive faster than they can be inspected"
            capture = replace(capture, frame=None, error=reason)
        self._captures.put(capture)

    def _run(self) -> None:
        while self._stop_by is None or self.backlog:
            self._last_turn = time.monotonic()
            with self._upkeep:
                self._between_boards()
            try:
                capture = self._captures.get(timeout=_IDLE_SECONDS)
            except Empty:
                continue
            if self._stop_by and time.monotonic() > self._stop_by:
                capture = replace(capture, error="the station stopped before inspecting it")
            if not (self._try(capture) or self._try(replace(capture, error=_FAULT))):
                capture.progress.resolve(RuntimeError(_FAULT))
            capture.progress.inspected.set()

    def _try(self, capture: Capture) -> bool:
        with self._processing:
            self._process(capture)
            return True
        return False
