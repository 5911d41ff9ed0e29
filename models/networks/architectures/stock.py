"""ultralytics' own detectors, by the names of its YAML files, and those that users describe."""

from models.networks.architectures.base import Architecture

_SIZES = "nsmlx"
_FAMILIES = {
    "yolov8": ("", "-p2", "-p6"),
    "yolov5": ("", "-p6"),
    "yolo11": ("",),
    "yolo26": ("", "-p2", "-p6"),
}
_LEARNING_RATES = {"n": 0.002, "s": 0.0015}
_LARGER_LEARNING_RATE = 0.001


def _architecture(name: str, layers: str | None, size: str) -> Architecture:
    rate = _LEARNING_RATES.get(size, _LARGER_LEARNING_RATE)
    stride = 64 if name.endswith("-p6") else 32
    return Architecture(name, layers, stride=stride, crop=192, batch=8, learning_rate=rate)


ARCHITECTURES = [
    _architecture(f"{family}{size}{variant}", f"{family}{size}{variant}.yaml", size)
    for family, variants in _FAMILIES.items()
    for variant in variants
    for size in _SIZES
]
DESCRIBED = [_architecture(name, None, "") for name in ("custom", "custom-p6")]
