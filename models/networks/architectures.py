"""The architectures on offer, and what the code around each must know without torch."""

from dataclasses import dataclass

from models.errors import ModelError


@dataclass(frozen=True)
class Architecture:
    name: str
    stride: int
    """Input sides must be multiples of this."""
    crop: int
    """The side of a training crop. A network that sees farther needs larger ones."""
    batch: int
    learning_rate: float
    takes_golden: bool = False


DEFAULT = "yolov8-pcb"
ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture(DEFAULT, 16, crop=96, batch=16, learning_rate=0.004, takes_golden=True),
        Architecture("yolov8n", 32, crop=192, batch=8, learning_rate=0.002),
        Architecture("yolov8s", 32, crop=192, batch=8, learning_rate=0.0015),
        Architecture("yolov5n", 32, crop=192, batch=8, learning_rate=0.002),
        Architecture("yolov5s", 32, crop=192, batch=8, learning_rate=0.0015),
    )
}


def architecture_named(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise ModelError(f"unknown architecture {name!r}; choose from {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]
