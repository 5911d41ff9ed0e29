"""ultralytics' own YOLOv8 and anchor-free YOLOv5, with three detection levels."""

from models.networks.architectures.base import Architecture

_LEARNING_RATES = {"yolov8n": 0.002, "yolov8s": 0.0015, "yolov5n": 0.002, "yolov5s": 0.0015}

ARCHITECTURES = [
    Architecture(name, f"{name}.yaml", stride=32, crop=192, batch=8, learning_rate=rate)
    for name, rate in _LEARNING_RATES.items()
]
