"""ultralytics' detection loss on a batch of crops, masked where the labels say nothing."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.networks.building import network_input

# isort: split
from ultralytics.utils.loss import v8DetectionLoss
from ultralytics.utils.tal import make_anchors

from models.training.augment import Crop


class DetectionLoss:
    """Box, class and distribution focal loss, as a mean over the crops.

    With `class_agnostic`, every label trains the head's one row.
    """

    def __init__(self, network: Any, classes: Sequence[str], class_agnostic: bool = False) -> None:
        # Boxes around defects are loose, and a wrong class or a false call costs more than a loose
        # box, so classification weighs more than in ultralytics' defaults.
        network.args = SimpleNamespace(box=5.0, cls=1.0, dfl=1.2)
        self._criterion = v8DetectionLoss(network)
        self._row_of = {name: 0 if class_agnostic else row for row, name in enumerate(classes)}
        self._device = next(network.parameters()).device
        self._half = self._device.type == "cpu" and bool(
            torch.cpu.get_capabilities().get("avx512_bf16")
        )

    def __call__(self, network: Any, crops: list[Crop]) -> Tensor:
        images = self._tensor(np.stack([crop.image for crop in crops]))
        goldens = present = None
        if any(crop.golden is not None for crop in crops):
            pairs = [crop.image if crop.golden is None else crop.golden for crop in crops]
            goldens = self._tensor(np.stack(pairs))
            present = self._tensor(np.array([crop.golden is not None for crop in crops]))
        batch = network_input(network, images, goldens, present)
        with torch.autocast("cpu", torch.bfloat16, enabled=self._half):
            raw = network(batch.contiguous(memory_format=torch.channels_last))
        raw = {**raw, "boxes": raw["boxes"].float(), "scores": raw["scores"].float()}
        self._criterion.class_weights = self._loss_mask(crops, raw["feats"])
        return self._criterion(raw, self._targets(crops))[0].sum() / len(crops)

    def _targets(self, crops: list[Crop]) -> dict[str, Tensor]:
        side = len(crops[0].image)
        xywh = np.vstack([np.hstack([c.boxes.centres_xy, c.boxes.sizes_wh]) for c in crops])
        rows = [self._row_of[label] for crop in crops for label in crop.boxes.labels]
        owners = np.repeat(np.arange(len(crops)), [len(crop.boxes) for crop in crops])
        columns = {"batch_idx": owners, "cls": np.array(rows), "bboxes": xywh / side}
        return {name: self._tensor(value.astype(np.float32)) for name, value in columns.items()}

    def _loss_mask(self, crops: list[Crop], features: list[Tensor]) -> Tensor:
        """(crops, cells, classes): 0 for a class that nobody looked for, or a half-seen defect."""
        cells, strides = make_anchors([f[:1, :1].float() for f in features], self._criterion.stride)
        points = (cells * strides).cpu().numpy()[:, None]
        judged = np.ones((len(crops), len(points), self._criterion.nc), np.float32)
        for mask, crop in zip(judged, crops, strict=True):
            if crop.annotated_classes is not None:
                known = {*crop.annotated_classes, *crop.boxes.labels}
                mask[:] = 0
                mask[:, [row for name, row in self._row_of.items() if name in known]] = 1
            if crop.ignored:
                xyxy = crop.ignored.xyxy
                mask[((points >= xyxy[:, :2]) & (points <= xyxy[:, 2:])).all(2).any(1)] = 0
        return self._tensor(judged)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
