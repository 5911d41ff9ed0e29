"""A thread for work on a disk that may be slow or hung, so that its callers need not wait."""

import threading
from collections.abc import Callable

_RETRY_SECONDS = 1.0


class BackgroundLoop:
    """Calls `step` after each `wake`, once a second in any case, and a last time on stopping."""

    def __init__(self, name: str, step: Callable[[], None]) -> None:
        self._step = step
        self._woken, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        """Start the thread."""
        self._thread.start()

    def wake(self) -> None:
        """Ask for a step, from any thread. Returns at once."""
        self._woken.set()

    def stop(self) -> None:
        """End the thread. A last step that waits for a hung disk is left behind."""
        self._stopping = True
        self.wake()
        self._thread.join(1)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._woken.wait(_RETRY_SECONDS)
            self._woken.clear()
            is_last = self._stopping
            self._step()
