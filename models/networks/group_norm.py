"""GroupNorm (Wu and He, 2018) in place of BatchNorm.

It keeps no statistics, so there are none that differ between sites (Hsieh et al., 2020).
"""

from typing import Any

from torch import Tensor, nn

import models.networks.offline  # noqa: F401

# isort: split
from ultralytics.nn.modules import Conv

_GROUPS = 8


class GroupNormConv(nn.Module):
    """ultralytics' `Conv` with GroupNorm. As a class of its own, it is left alone by `fuse`."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.conv, self.act = layer.conv, layer.act
        self.norm = nn.GroupNorm(_GROUPS, layer.conv.out_channels)
        if hasattr(layer, "f"):
            self.i, self.f = layer.i, layer.f  # ultralytics routes a top-level layer by these.

    def forward(self, x: Tensor) -> Any:
        return self.act(self.norm(self.conv(x)))


def use_group_norm(module: nn.Module) -> None:
    """Replace every `Conv` inside `module`."""
    for name, child in module.named_children():
        if isinstance(child, Conv):
            setattr(module, name, GroupNormConv(child))
        else:
            use_group_norm(child)
