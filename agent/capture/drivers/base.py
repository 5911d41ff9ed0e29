"""What a camera driver is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from boards.images import Image
from service.config import ConfigPath, Section

STALE_SECONDS = 3.0
"""A camera that has sent nothing for this long has no live picture."""


class TimedImage(NamedTuple):
    """A frame, (H, W, 3) in BGR, and when it was exposed, by `time.monotonic`."""

    image: Image
    exposed: float
    frame_id: int | None = None
    """The camera's own count."""
    fault: str = ""
    """Why this frame must not be judged, as when packets were lost. `image` may then be empty."""


Frames = Generator[TimedImage | None, None, None]
"""None is a sign of life from a camera that waits for its trigger line."""


class CameraSettings(Section):
    """The keys of `[source]` that drivers read."""

    path: ConfigPath | None = None
    device: int | str = 0
    url: str = ""
    resolution: tuple[PositiveInt, PositiveInt] | None = None
    exposure: float | None = None
    gain: float | None = None
    pixel_format: str = ""
    packet_size: int | None = Field(default=None, ge=576, le=16404)
    trigger: Literal["motion", "request", "line"] = "motion"
    trigger_line: str = ""
    max_lag_seconds: float = Field(default=1, ge=0, le=60)
    region: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None
    """Left, top, width and height. The feed does the cropping, unless the driver `crops`."""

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
    exclusive: ClassVar[bool] = False
    """Whether one program at a time controls the camera, though it has no `device_file`."""
    crops: ClassVar[bool] = False
    """Whether the camera itself sends only the region."""

    def __init__(self, settings: CameraSettings) -> None:
        self.settings = settings

    @classmethod
    @abstractmethod
    def validate(cls, settings: CameraSettings) -> None:
        """Raise `ValueError` for settings that cannot work, without touching the camera."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The camera's name for alarms and records, without any password."""

    @property
    def device_file(self) -> Path | None:
        """The file under /dev that the station opens, if there is one."""
        return None

    def expose_at(self, moment: float) -> None:  # noqa: B027
        """Ask for a frame from this moment on. A camera that runs freely ignores this."""

    @abstractmethod
    def frames(self) -> Frames:
        """Connect, and yield each frame until the connection is lost.

        Take a frame's time from the camera where it can be had. One that is too late lets a
        trigger be answered with the board before.

        Raise `DataError` with a cause that the operator can mend. Keep the connection in local
        variables: if a read hangs, this is called again from another thread.
        """
