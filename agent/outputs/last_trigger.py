"""The PLC's last trigger number, kept across a restart.

A PLC writes its outputs again on every scan. If the station forgot the number, it would take that
for a new request, and inspect whatever lay under the camera.
"""

from pathlib import Path

from pydantic import Field

from fileio.state_file import BackgroundStateFile, VersionedState

FILE = "trigger.json"


class _Saved(VersionedState):
    trigger: int = Field(default=0, ge=0, le=65535)


class LastTrigger(BackgroundStateFile[_Saved]):
    """Keeps the number in the state folder, without the PLC ever waiting for the disk."""

    def __init__(self, state_dir: Path) -> None:
        super().__init__(state_dir / FILE, _Saved())

    @property
    def number(self) -> int:
        return self.value.trigger

    def remember(self, number: int) -> None:
        """Keep a new number. Returns at once."""
        self.change(trigger=number)
