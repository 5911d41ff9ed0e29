"""Pseudo-rehearsal (Robins, 1995), for classes that a site has no label of and cannot draw.

The network is shown many made-up textures before it trains. Those that remind it most of each such
class are kept with its answers, and training holds it to them, by the logits as in dark experience
replay (Buzzega et al., 2020). No picture of the class is needed, and none comes from another site.

BatchNorm keeps its statistics meanwhile, as those of a few classes would shift all the others.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from boards.images import Image
from boards.synthetic.textures import random_texture
from models.networks.building import network_input
from models.training.loss import forward

_SIDE = 128
_TRIED_FOR_EACH_STEP, _MOST_TRIED = 2, 800
_KEPT_SHARE = 0.25
_A_STEP = 4
_PRESENT_LOGIT = -3.0


def is_untrained(network: nn.Module) -> bool:
    """Whether its last normalisation layer is as it was built. It then has nothing to forget."""
    *_, last = (one for one in network.modules() if isinstance(one, nn.BatchNorm2d | nn.GroupNorm))
    return bool((last.weight == 1).all())


def hold_statistics(network: nn.Module) -> None:
    """Make BatchNorm use its running statistics without updating them, until the next `train`."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eval()


class PseudoRehearsal:
    """A loss that holds a network to its earlier answers on made-up textures.

    `rows` are the absent classes' rows in the head. `backgrounds` are the site's own crops.
    """

    def __init__(
        self,
        network: Any,
        rows: Sequence[int],
        backgrounds: Sequence[Image],
        steps: int,
        rng: np.random.Generator,
    ) -> None:
        self._rows, self._rng = list(rows), rng
        count = min(steps * _TRIED_FOR_EACH_STEP, _MOST_TRIED)
        pictures = [random_texture(rng, _SIDE, backgrounds) for _ in range(count)]
        tried = torch.from_numpy(np.stack(pictures)).to(next(network.parameters()).device)
        with torch.no_grad():
            answers = [self._answers(network, part) for part in tried.split(16)]
        scores, boxes = (torch.cat(parts) for parts in zip(*answers, strict=True))
        each = max(round(count * _KEPT_SHARE / len(rows)), 1)
        kept = scores.amax(dim=2).topk(each, dim=0).indices.flatten()
        self._pictures, self._scores, self._boxes = tried[kept], scores[kept], boxes[kept]

    def loss(self, network: Any) -> Tensor:
        """How far the network's answers have moved, on a few of the pictures."""
        chosen = torch.from_numpy(self._rng.integers(len(self._pictures), size=_A_STEP))
        scores, boxes = self._answers(network, self._pictures[chosen])
        # Cells that call a class count most, and only their boxes mean anything.
        calls = (self._scores[chosen] - _PRESENT_LOGIT).sigmoid()
        weights = calls.amax(dim=1, keepdim=True)
        moved = (calls + 0.02) * (scores - self._scores[chosen]).square()
        strayed = weights * (boxes - self._boxes[chosen]).square().mean(dim=1, keepdim=True)
        return (moved.sum() + strayed.sum()) / (calls + 0.02).sum()

    def _answers(self, network: Any, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Logits as they would be on the line, with BatchNorm on its running statistics."""
        hold_statistics(network.train())
        raw = forward(network, network_input(network, pictures))
        return raw["scores"][:, self._rows], raw["boxes"]
