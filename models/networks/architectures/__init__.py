"""The architectures on offer. Importing this package does not load PyTorch."""

from models.errors import ModelError
from models.networks.architectures import stock, yolov8_pcb
from models.networks.architectures.base import Architecture

__all__ = ["ARCHITECTURES", "DEFAULT", "Architecture", "architecture_named"]

DEFAULT = yolov8_pcb.ARCHITECTURE.name
ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        yolov8_pcb.ARCHITECTURE,
        *stock.ARCHITECTURES,
    )
}


def architecture_named(name: str) -> Architecture:
    """The entry for an `--arch` value or a manifest's `architecture`. Raises `ModelError`."""
    if name not in ARCHITECTURES:
        raise ModelError(f"unknown architecture {name!r}; choose from {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]
