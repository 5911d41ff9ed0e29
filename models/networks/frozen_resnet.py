"""ResNet-18's first three stages, with weights that never change.

Their tensors are left out of the network's state, so that no optimiser, checkpoint or round sees
them. Each machine reads its own copy, from the file that references are taught with.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from models.backbone.weights import (
    IMAGENET_MEAN_RGB,
    IMAGENET_STD_RGB,
    Tensors,
    folded,
    load_exact_backbone,
)


class FrozenConv(nn.Module):
    """A convolution with its batch normalisation folded in."""

    weight: Tensor
    bias: Tensor

    def __init__(self, weight: np.ndarray, bias: np.ndarray, stride: int) -> None:
        super().__init__()
        self.in_channels, self._stride, self._padding = (
            weight.shape[1],
            stride,
            weight.shape[2] // 2,
        )
        self.register_buffer("weight", torch.tensor(weight, dtype=torch.float32), persistent=False)
        self.register_buffer("bias", torch.tensor(bias, dtype=torch.float32), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.conv2d(x, self.weight, self.bias, self._stride, self._padding)


class _Block(nn.Module):
    def __init__(self, tensors: Tensors, prefix: str, stride: int) -> None:
        super().__init__()
        self.first = FrozenConv(*folded(tensors, f"{prefix}conv1", f"{prefix}bn1"), stride)
        self.second = FrozenConv(*folded(tensors, f"{prefix}conv2", f"{prefix}bn2"), 1)
        self.shortcut: nn.Module = nn.Identity()
        if stride > 1:
            names = f"{prefix}downsample.0", f"{prefix}downsample.1"
            self.shortcut = FrozenConv(*folded(tensors, *names), stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


class _Stem(nn.Module):
    """The first convolution, for RGB from 0 to 1 as every network here takes it."""

    def __init__(self, tensors: Tensors) -> None:
        super().__init__()
        weight, bias = folded(tensors, "conv1", "bn1")
        weight = weight / IMAGENET_STD_RGB[:, None, None]
        self.conv = FrozenConv(weight, bias - weight.sum(axis=(2, 3)) @ IMAGENET_MEAN_RGB, 2)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.max_pool2d(self.conv(x).relu_(), 3, 2, 1)


def _stages(tensors: Tensors, *numbers: int) -> nn.Module:
    blocks = (
        _Block(tensors, f"layer{number}.{block}.", 2 if number > 1 and block == 0 else 1)
        for number in numbers
        for block in (0, 1)
    )
    return nn.Sequential(*blocks)


def install_stages(network: Any) -> None:
    """Put the stages in place of a `DetectionModel`'s first three layers."""
    tensors = load_exact_backbone()
    stage: Any
    for index, stage in enumerate([_Stem(tensors), _stages(tensors, 1, 2), _stages(tensors, 3)]):
        stage.i, stage.f = index, -1  # ultralytics routes a layer's input and output by these.
        network.model[index] = stage
