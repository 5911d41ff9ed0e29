"""The PLC's last trigger number, kept across a restart.

A PLC writes its outputs again on every scan. If the station forgot the number, it would take that
for a new request, and inspect whatever lay under the camera.
"""

from pathlib import Path

from pydantic import Field, ValidationError

from agent.store.background_file import BackgroundFile
from federation.state_file import VersionedState, read_state

FILE = "trigger.json"


class _Saved(VersionedState):
    trigger: int = Field(default=0, ge=0, le=65535)


class LastTrigger(BackgroundFile):
    """Keeps the number in the state folder, without the PLC ever waiting for the disk."""

    def __init__(self, state_dir: Path) -> None:
        path = state_dir / FILE
        super().__init__(path, lambda: _Saved(trigger=self.number).model_dump_json())
        try:
            self.number: int = read_state(path, _Saved).trigger
        except (OSError, ValidationError):
            self.number = 0

    def remember(self, number: int) -> None:
        """Returns at once."""
        self.number = number
        self.save()
