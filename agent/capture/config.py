"""The `[source]` and `[serial]` tables of a station's config file."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from service.config import ConfigPath, Section

Share = Annotated[float, Field(ge=0, le=1)]

_TRIGGER = {"trigger", "delay_seconds", "rest_seconds", "board_share", "motion_share"}
_SETTINGS_OF_KIND = {
    "upload": set[str](),
    "folder": {"path", "settle_seconds", "give_up_seconds", "delete_inspected"},
    "usb": {"device", "resolution", "exposure", "frozen_seconds", *_TRIGGER},
    "stream": {"url", "frozen_seconds", *_TRIGGER},
    "video": {"path", *_TRIGGER},
}


class SourceConfig(Section):
    kind: Literal["upload", "folder", "usb", "stream", "video"] = "upload"
    path: ConfigPath | None = None
    device: int | str = 0
    url: str = ""
    resolution: tuple[PositiveInt, PositiveInt] | None = None
    exposure: float | None = None
    region: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None
    """Left, top, width and height."""
    trigger: Literal["motion", "request"] = "motion"
    delay_seconds: float = Field(default=0.1, ge=0, le=10)
    """From a request to its frame: a picture reaches us later than it was taken."""
    frozen_seconds: float = Field(default=4.5, ge=0, le=3600)
    """A live sensor's noise changes the picture sooner than this. 0 turns the check off."""
    rest_seconds: float = Field(default=0.3, gt=0, le=60)
    board_share: Share = 0.15
    motion_share: Share = 0.01
    settle_seconds: float = Field(default=0.5, ge=0, le=600)
    give_up_seconds: float = Field(default=10, ge=0, le=3600)
    delete_inspected: bool = False

    @property
    def is_camera(self) -> bool:
        return self.kind in ("usb", "stream", "video")

    @field_validator("device", mode="before")
    @classmethod
    def _index_or_path(cls, device: Any) -> Any:
        if str(device).isdecimal():
            return int(device)
        if not (isinstance(device, str) and device.startswith("/")):
            raise ValueError('should be an index such as 0, or a path such as "/dev/video0"')
        return device

    @field_validator("resolution", "region", mode="before")
    @classmethod
    def _count_numbers(cls, numbers: Any, info: ValidationInfo) -> Any:
        parts = ["left", "top", "width", "height"][0 if info.field_name == "region" else 2 :]
        if not (isinstance(numbers, list | tuple) and len(numbers) == len(parts)):
            raise ValueError(f"should be [{', '.join(parts)}], in pixels")
        return numbers

    @model_validator(mode="after")
    def _check(self) -> Self:
        if stray := self.model_fields_set - {"kind", "region"} - _SETTINGS_OF_KIND[self.kind]:
            raise ValueError(f'{min(stray)} does not apply to kind = "{self.kind}"')
        if self.kind in ("folder", "video") and self.path is None:
            raise ValueError(f'kind = "{self.kind}" needs a path')
        schemes = ("rtsp", "rtsps", "http", "https")
        if self.kind == "stream" and urlsplit(self.url).scheme not in schemes:
            raise ValueError('kind = "stream" needs a url that starts with rtsp:// or http://')
        return self


class SerialConfig(Section):
    barcode: bool = False
    barcode_pattern: re.Pattern[str] | None = None
    file_name_pattern: re.Pattern[str] | None = None
