"""What a camera driver is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from boards.images import Image
from service.config import ConfigPath, Section

STALE_SECONDS = 3.0
"""A camera that has sent nothing for this long has no live picture."""


class TimedImage(NamedTuple):
    """A frame, (H, W, 3) in BGR, and when it was exposed, by `time.monotonic`."""

    image: Image
    exposed: float


Frames = Generator[TimedImage, None, None]


class CameraSettings(Section):
    """The keys of `[source]` that drivers read."""

    path: ConfigPath | None = None
    device: int | str = 0
    url: str = ""
    resolution: tuple[PositiveInt, PositiveInt] | None = None
    exposure: float | None = None
    max_lag_seconds: float = Field(default=1, ge=0, le=60)
    region: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None
    """Left, top, width and height. The feed does the cropping."""

    @field_validator("device", mode="before")
    @classmethod
    def _index_or_name(cls, device: Any) -> Any:
        return int(device) if str(device).isdecimal() else str(device)


class CameraDriver(ABC):
    """One kind of camera. The feed does the threads, reconnecting, cropping and alarms."""

    keys: ClassVar[frozenset[str]]
    """The keys of `CameraSettings` that apply. A config that sets another is refused."""
    advice: ClassVar[str]
    """What `fedaoi doctor` suggests when no picture comes."""
    live: ClassVar[bool] = True
    """False for a recording, which is played once and may hold a still picture."""

    def __init__(self, settings: CameraSettings) -> None:
        self.settings = settings

    @classmethod
    @abstractmethod
    def validate(cls, settings: CameraSettings) -> None:
        """Raise `ValueError` for settings that cannot work, without touching the camera."""

    @property
    @abstractmethod
    def name(self) -> str:
        """For alarms and records, so without any password."""

    @property
    def device_file(self) -> Path | None:
        """The file under /dev that the station opens, if there is one."""
        return None

    @abstractmethod
    def frames(self) -> Frames:
        """Connect, and yield each frame until the connection is lost.

        Take a frame's time from the camera where it can be had. One that is too late lets a
        trigger be answered with the board before.

        Raise `DataError` with a cause that the operator can mend. Keep the connection in local
        variables: if a read hangs, this is called again from another thread.
        """
