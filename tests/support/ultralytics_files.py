"""`.pt` files as ultralytics saves them, built from its YAML, with weights that respond."""

import cv2
import numpy as np
import torch

import models.networks.offline  # noqa: F401

# isort: split
from ultralytics import YOLO

from tests.support.boards import board

NAMES = ("Solder Bridge", "tombstone", "void")


def lively(yaml, names=NAMES, imgsz=256):
    """A fresh network's signal dies out on the way, so its statistics are fitted to a board."""
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(0)
    network = DetectionModel(yaml, nc=len(names), verbose=False)
    network.names, network.args = dict(enumerate(names)), {"imgsz": imgsz}
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            # Away from the activation's bend, rounding errors do not grow from layer to layer.
            layer.weight.data.fill_(0.3)
            layer.bias.data.fill_(0.6)
    pictures = [cv2.resize(board(seed)[0], (256, 256))[..., ::-1] for seed in range(3)]
    picture = torch.tensor(np.stack(pictures)).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        raw = network.train()(picture)
        spread = raw.get("one2many", raw)["scores"][..., :256].std(dim=2).mean()
    for branch in network.model[-1].cv3:
        branch[-1].weight.data *= 0.5 / spread
        branch[-1].bias.data.copy_(-3 - 0.65 * branch[-1].weight.data.sum(dim=(1, 2, 3)))
    return network.eval()


def save(network, path):
    torch.save({"model": network, "train_args": dict(network.args)}, path)
    return path


def their_boxes(path, picture, confidence):
    """Corners, scores and class numbers."""
    found = YOLO(path).predict(picture, conf=confidence, device="cpu", verbose=False)[0].boxes
    return found.xyxy.numpy(), found.conf.numpy(), found.cls.int().tolist()
