"""The architectures on offer. Importing this package does not load PyTorch."""

from models.errors import ModelError
from models.networks.architectures import stock, yolov8_pcb, yolov8_resnet
from models.networks.architectures.base import UNNAMED, Architecture

__all__ = [
    "ARCHITECTURES",
    "DEFAULT",
    "FOR_CHANGING_CLASSES",
    "FOR_MANY_SIZES",
    "OFFERED",
    "UNNAMED",
    "Architecture",
    "architecture_named",
]

DEFAULT = yolov8_pcb.ARCHITECTURE.name
FOR_MANY_SIZES = yolov8_resnet.ARCHITECTURE.name
FOR_CHANGING_CLASSES = yolov8_resnet.CLASS_AGNOSTIC.name
OFFERED = (
    f"{DEFAULT}, {FOR_MANY_SIZES}, {FOR_CHANGING_CLASSES}, "
    "or ultralytics' yolov8, yolov5, yolo11 or yolo26 with a size, "
    "as in yolov8n, yolo11s or yolov8n-p2"
)
ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        yolov8_pcb.ARCHITECTURE,
        yolov8_resnet.CLASS_AGNOSTIC,
        yolov8_resnet.ARCHITECTURE,
        *stock.ARCHITECTURES,
        *stock.DESCRIBED,
    )
}


def architecture_named(name: str) -> Architecture:
    """The entry for an `--arch` value or a manifest's `architecture`. Raises `ModelError`."""
    if name not in ARCHITECTURES:
        raise ModelError(f"unknown architecture {name!r}; choose from {OFFERED}")
    return ARCHITECTURES[name]
