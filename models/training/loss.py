"""ultralytics' detection loss on a batch of crops, masked where the labels say nothing."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.networks.building import network_input

# isort: split
from ultralytics.utils.loss import v8DetectionLoss
from ultralytics.utils.tal import make_anchors

from models.training.augment import TrainingCrop


def forward(network: Any, batch: Tensor) -> dict[str, Any]:
    """The head's raw outputs in training, computed in bfloat16 on a processor that has it."""
    half = batch.is_cpu and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    with torch.autocast("cpu", torch.bfloat16, enabled=half):
        raw = network(batch.contiguous(memory_format=torch.channels_last))
    return {**raw, "boxes": raw["boxes"].float(), "scores": raw["scores"].float()}


class DetectionLoss:
    """Box, class and distribution focal loss, as a mean over the crops.

    `row_of` has the row of the head that each label trains.
    """

    def __init__(self, network: Any, row_of: Mapping[str, int]) -> None:
        # Boxes around defects are loose, and a wrong class or a false call costs more than a loose
        # box, so classification weighs more than in ultralytics' defaults.
        network.args = SimpleNamespace(box=5.0, cls=1.0, dfl=1.2)
        self._criterion = v8DetectionLoss(network)
        self._row_of = row_of
        self._device = next(network.parameters()).device

    def __call__(self, network: Any, crops: list[TrainingCrop]) -> Tensor:
        images = self._tensor(np.stack([crop.image for crop in crops]))
        goldens = present = None
        if any(crop.golden is not None for crop in crops):
            pairs = [crop.image if crop.golden is None else crop.golden for crop in crops]
            goldens = self._tensor(np.stack(pairs))
            present = self._tensor(np.array([crop.golden is not None for crop in crops]))
        raw = forward(network, network_input(network, images, goldens, present))
        self._criterion.class_weights = self._loss_mask(crops, raw["feats"])
        return self._criterion(raw, self._targets(crops))[0].sum() / len(crops)

    def _targets(self, crops: list[TrainingCrop]) -> dict[str, Tensor]:
        side = len(crops[0].image)
        xywh = np.vstack([np.hstack([c.boxes.centres_xy, c.boxes.sizes_wh]) for c in crops])
        rows = [self._row_of[label] for crop in crops for label in crop.boxes.labels]
        owners = np.repeat(np.arange(len(crops)), [len(crop.boxes) for crop in crops])
        columns = {"batch_idx": owners, "cls": np.array(rows), "bboxes": xywh / side}
        return {name: self._tensor(value.astype(np.float32)) for name, value in columns.items()}

    def _loss_mask(self, crops: list[TrainingCrop], features: list[Tensor]) -> Tensor:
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
