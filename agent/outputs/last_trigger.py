"""The PLC's last trigger number, kept across a restart.

A PLC writes its outputs again on every scan. If the station forgot the number, it would take that
for a new request, and inspect whatever lay under the camera.
"""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from service.files import write_atomically


class _Saved(BaseModel):
    format_version: Literal[1] = 1
    trigger: int = Field(default=0, ge=0, le=65535)


class LastTrigger:
    """Writes on a thread of its own, so that the PLC never waits for the disk."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / "trigger.json"
        try:
            self.number = _Saved.model_validate_json(self._path.read_bytes()).trigger
        except (OSError, ValidationError):
            self.number = 0
        self._written = self.number
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="last-trigger", daemon=True)

    def remember(self, number: int) -> None:
        """Returns at once."""
        self.number = number
        self._wake.set()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(1)

    def _run(self) -> None:
        last = False
        while not last:
            self._wake.wait()
            self._wake.clear()
            last, number = self._stopping, self.number
            if number != self._written:
                with suppress(OSError):  # the disk alarm tells of this
                    write_atomically(self._path, _Saved(trigger=number).model_dump_json().encode())
                    self._written = number
