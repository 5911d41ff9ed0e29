"""The `[source]` and `[serial]` tables of a station's config file."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from agent.capture.drivers import DRIVERS, driver_class
from agent.capture.drivers.base import CameraSettings
from boards.bayer import Pattern
from service.config import Section

Share = Annotated[float, Field(ge=0, le=1)]

_COMMON_KEYS = {"kind", "region", "bayer", "bit_depth"}
_TRIGGER_KEYS = {"trigger", "delay_seconds", "rest_seconds", "board_share", "motion_share"}
_KEYS_WITHOUT_CAMERA = {
    "upload": set[str](),
    "folder": {"path", "settle_seconds", "give_up_seconds", "delete_inspected", "by_product"},
}


class SourceConfig(CameraSettings):
    """Where boards come from. docs/settings.md explains each key."""

    kind: str = "upload"
    bayer: Pattern | None = None
    bit_depth: int | None = Field(default=None, ge=8, le=16)
    delay_seconds: float = Field(default=0.1, ge=0, le=10)
    """From a request to its frame. It must cover the camera's own latency."""
    frozen_seconds: float = Field(default=4.5, ge=0, le=3600)
    """A live sensor's noise changes the picture sooner than this. 0 turns the check off."""
    rest_seconds: float = Field(default=0.3, gt=0, le=60)
    board_share: Share = 0.15
    motion_share: Share = 0.01
    settle_seconds: float = Field(default=0.5, ge=0, le=600)
    give_up_seconds: float = Field(default=10, ge=0, le=3600)
    delete_inspected: bool = False
    by_product: bool = False
    """Each product has a folder of its name, in which its pictures arrive."""

    @property
    def is_camera(self) -> bool:
        return self.kind in DRIVERS

    @property
    def takes_requests(self) -> bool:
        return self.is_camera and self.trigger == "request"

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, kind: str) -> str:
        kinds = [*_KEYS_WITHOUT_CAMERA, *DRIVERS]
        if (kind := kind.strip().lower()) not in kinds:
            raise ValueError(f"should be {', '.join(map(repr, kinds[:-1]))} or {kinds[-1]!r}")
        return kind

    @field_validator("bayer", mode="before")
    @classmethod
    def _any_case(cls, pattern: Any) -> Any:
        return pattern.strip().upper() if isinstance(pattern, str) else pattern

    @field_validator("resolution", "region", mode="before")
    @classmethod
    def _count_numbers(cls, numbers: Any, info: ValidationInfo) -> Any:
        parts = ["left", "top", "width", "height"][0 if info.field_name == "region" else 2 :]
        if not (isinstance(numbers, list | tuple) and len(numbers) == len(parts)):
            raise ValueError(f"should be [{', '.join(parts)}], in pixels")
        return numbers

    @model_validator(mode="after")
    def _check(self) -> Self:
        if stray := self.model_fields_set - _COMMON_KEYS - self._keys_of_kind():
            raise ValueError(f'{min(stray)} does not apply to kind = "{self.kind}"')
        if self.is_camera:
            if self.trigger == "line" and not self.trigger_line:
                raise ValueError('trigger = "line" needs kind = "genicam" and a trigger_line')
            driver_class(self.kind).validate(self)
        elif self.kind == "folder" and self.path is None:
            raise ValueError('kind = "folder" needs a path')
        return self

    def _keys_of_kind(self) -> set[str]:
        if not self.is_camera:
            return _KEYS_WITHOUT_CAMERA[self.kind]
        driver = driver_class(self.kind)
        return _TRIGGER_KEYS | driver.keys | ({"frozen_seconds"} if driver.live else set())


class SerialConfig(Section):
    """Where a board's serial number is read from, when its trigger or upload gives none."""

    barcode: bool = False
    barcode_pattern: re.Pattern[str] | None = None
    file_name_pattern: re.Pattern[str] | None = None
