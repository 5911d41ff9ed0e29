"""ultralytics' YOLOv8n, with random weights. It finds nothing, and so has no work on boxes."""

import math
from collections.abc import Callable
from pathlib import Path

import torch

import models.networks.offline  # noqa: F401

# isort: split
from ultralytics import YOLO
from ultralytics.utils import LOGGER

from boards.images import image_size
from models.runtimes import import_onnxruntime, usable_cores


def stock_yolov8n(scratch: Path, scale: float) -> Callable[[Path], object]:
    """From a file to its boxes, by ultralytics' own ONNX path and at the same `scale`."""
    import_onnxruntime()
    LOGGER.setLevel("ERROR")
    YOLO("yolov8n.yaml").save(file := scratch / "yolov8n.pt")
    # Simplifying needs onnxslim, and onnxruntime folds the same constants on loading.
    model = YOLO(YOLO(file).export(format="onnx", dynamic=True, simplify=False), task="detect")

    def run(photo: Path) -> object:
        torch.set_num_threads(usable_cores())
        size = [math.ceil(side * scale / 32) * 32 for side in image_size(photo)[::-1]]
        return model.predict(photo, imgsz=size, device="cpu", verbose=False)

    return run
