"""Keeps an error that nobody foresaw from ending the thread that met it."""

import logging
from types import TracebackType

log = logging.getLogger(__name__)


class ErrorBoundary:
    """Wraps one recurring step. `problem` is an alarm's text until that step next succeeds."""

    def __init__(self, step: str) -> None:
        self._step = step
        self.problem: str | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, _kind: object, error: BaseException | None, _trace: TracebackType | None
    ) -> bool:
        if not isinstance(error, Exception):
            self.problem = None
            return False
        problem = f"{self._step} failed with {type(error).__name__}. The log has the details."
        if problem != self.problem:  # a step may fail many times a second
            log.error("%s failed", self._step, exc_info=error)
        self.problem = problem
        return True
