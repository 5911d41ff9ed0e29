"""The default network's first layer, made to see copper edges whatever the mask and the light.

A trace under dark mask differs from its surroundings by 20 grey levels, and a line scan by 255.
Most filters here sum to zero, so that they ignore the mask's colour, and their output saturates,
so that both kinds of edge look alike further in. This costs nothing when inspecting.
"""

from typing import Any

import torch
from torch import Tensor, nn

_EDGE_FILTERS = 12
_COLOURS = 3


class EdgeConv(nn.Conv2d):
    """A convolution whose first filters are held at zero mean in each colour."""

    def centred_weight(self) -> Tensor:
        """The weight as it is applied: (filters, channels, 3, 3)."""
        centred = torch.zeros_like(self.weight[:, :, :1, :1])
        centred[:_EDGE_FILTERS, :_COLOURS] = 1
        return self.weight - self.weight.mean(dim=(2, 3), keepdim=True) * centred

    def forward(self, x: Tensor) -> Tensor:
        # bfloat16 has too few digits for a faint edge on a bright mask.
        with torch.autocast("cpu", enabled=False):
            edges = self._conv_forward(x, self.centred_weight()[:, : x.shape[1]], None)
        return edges.bfloat16() if torch.is_autocast_enabled("cpu") else edges


@torch.no_grad()
def make_edge_stem(layer: Any) -> None:
    """Convert a fresh ultralytics `Conv` layer."""
    layer.conv = EdgeConv(layer.conv.in_channels, layer.conv.out_channels, 3, 2, 1, bias=False)
    layer.act = nn.Hardtanh()
    edges = layer.conv.weight[:_EDGE_FILTERS, :_COLOURS]
    edges.copy_(edges[:, :1] + 0.2 * edges)
    layer.bn.weight[:_EDGE_FILTERS], layer.bn.weight[_EDGE_FILTERS:] = 4, 0.5


@torch.no_grad()
def make_plain(layer: Any) -> None:
    """Replace an edge stem's convolution by the ordinary one that computes the same."""
    if isinstance(layer.conv, EdgeConv):
        plain = nn.Conv2d(layer.conv.in_channels, layer.conv.out_channels, 3, 2, 1, bias=False)
        plain.weight.copy_(layer.conv.centred_weight())
        layer.conv = plain
