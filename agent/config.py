"""A station's config file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from agent.capture.config import SerialConfig, Share, SourceConfig
from agent.learning.config import LearningConfig
from agent.outputs.modbus import ModbusConfig
from agent.outputs.mqtt import MqttConfig
from agent.outputs.opcua.config import OpcUaConfig
from agent.outputs.output import OutputConfig
from service.config import ConfigPath, Section
from service.web import WebConfig

SourceName = Annotated[str, Field(pattern=r"^[\w-]{1,30}$")]


class InspectionConfig(Section):
    """The `[inspection]` table: how the model runs, and the first product's settings."""

    threads: int | None = Field(default=None, ge=1, le=256)
    runtime: Literal["auto", "onnxruntime", "openvino"] = "auto"
    backbone: ConfigPath | None = None
    """The folder with the pretrained weights of the backbone. A station never downloads."""
    scale: float | None = Field(default=None, ge=0.05, le=8)
    golden: ConfigPath | None = None
    """This and `scale` set up the first product; after that, the products page rules."""


class LabellingConfig(Section):
    """The `[labelling]` table: which boards go to a technician."""

    sample_passes: Share = 0.05


class AlarmConfig(Section):
    """The `[alarms]` table: how many boards it takes to raise each trend alarm."""

    repeat_boards: int = Field(default=3, ge=2, le=100)
    error_boards: int = Field(default=3, ge=1, le=100)
    yield_boards: int = Field(default=50, ge=10, le=10_000)
    yield_fall: Share = 0.15


class StorageConfig(Section):
    """The `[storage]` table: how long images and records are kept."""

    keep_passed_images_days: float = Field(default=7, gt=0)
    keep_failed_images_days: float = Field(default=90, gt=0)
    keep_records_days: float = Field(default=730, gt=0)
    keep_models: int = Field(default=50, ge=1)
    min_free_mb: int = Field(default=1000, ge=0)


class AgentConfig(Section):
    """The whole file. docs/settings.md describes each key."""

    name: str = Field(pattern=r"^[^/+#\x00-\x1f]+$", max_length=40)
    state_dir: ConfigPath
    model: ConfigPath | None = None
    shadow: bool = False
    source: SourceConfig = SourceConfig()
    sources: dict[SourceName, SourceConfig] = Field(default_factory=dict)
    """Further cameras and folders, for the further views of a product."""
    serial: SerialConfig = SerialConfig()
    inspection: InspectionConfig = InspectionConfig()
    labelling: LabellingConfig = LabellingConfig()
    alarms: AlarmConfig = AlarmConfig()
    storage: StorageConfig = StorageConfig()
    web: WebConfig = WebConfig()
    modbus: ModbusConfig | None = None
    opcua: OpcUaConfig | None = None
    mqtt: MqttConfig | None = None
    learning: LearningConfig = LearningConfig()

    def outputs(self) -> list[OutputConfig]:
        """The tables of the outputs that are turned on."""
        return [section for _, section in self if isinstance(section, OutputConfig)]

    def all_sources(self) -> dict[str, SourceConfig]:
        """By name, with that of `[source]` empty."""
        return {"": self.source, **self.sources}

    @model_validator(mode="after")
    def _check(self) -> Self:
        watched: dict[Path, str] = {}
        for name, source in self.all_sources().items():
            table = f"sources.{name}" if name else "source"
            if name and source.kind == "upload":
                raise ValueError(f"{table} needs a kind; an upload names its view itself")
            if source.takes_requests and not self.source.takes_requests:
                raise ValueError(f'{table} has trigger = "request", so source must have it too')
            if source.kind != "folder" or source.path is None:
                continue
            folder = source.path.resolve()
            if self.state_dir.resolve().is_relative_to(folder):
                raise ValueError(
                    f"state_dir is inside {table}.path, so stored images would be inspected"
                )
            for other, key in watched.items():
                if folder.is_relative_to(other) or other.is_relative_to(folder):
                    raise ValueError(f"{table}.path and {key}.path would watch the same files")
            watched[folder] = table
        return self
