"""The optimisers on offer."""

from typing import Any, Literal

import torch
from torch import nn

import models.offline  # noqa: F401

# isort: split
from ultralytics.optim.muon import muon_update

OptimizerName = Literal["muon", "adamw", "sgd"]
_BETAS = (0.9, 0.99)
_DECAY = 0.05


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for the inner convolutions, and AdamW for everything else.

    It needs about half of AdamW's steps here. torch's own Muon takes only matrices, and
    ultralytics' MuSGD pairs it with SGD, which starts slowly.
    """

    def __init__(self, inner: list[nn.Parameter], others: list[nn.Parameter]) -> None:
        super().__init__(others, betas=_BETAS, weight_decay=0, fused=True)
        self._inner = inner

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        super().step()
        rate = self.param_groups[0]["lr"]
        for parameter in self._inner:
            if not self.state[parameter]:
                self.state[parameter]["momentum"] = torch.zeros_like(parameter)
        momenta = [self.state[parameter]["momentum"] for parameter in self._inner]
        updates = muon_update([p.grad for p in self._inner], momenta, beta=_BETAS[0])
        for parameter, update in zip(self._inner, updates, strict=True):
            # Scaled to move each weight about as far as Adam's sign-like step would at most.
            size = 0.8 * parameter[0].numel() ** 0.5
            parameter.mul_(1 - rate * _DECAY).add_(update, alpha=-rate * size)

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for parameter in self._inner:
            parameter.grad = None


def make_optimizer(network: nn.Module, name: str, momentum: float) -> torch.optim.Optimizer:
    trainable = {key: p for key, p in network.named_parameters() if p.requires_grad}
    if name == "sgd":
        return torch.optim.SGD(trainable.values(), momentum=momentum)
    inner = [p for key, p in trainable.items() if _is_inner(key)]
    others = [p for key, p in trainable.items() if not _is_inner(key)]
    if name == "muon":
        return Muon(inner, others)
    groups = [{"params": inner, "weight_decay": _DECAY}, {"params": others, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, betas=_BETAS, fused=True)


def _is_inner(name: str) -> bool:
    return name.endswith(".conv.weight") and not name.startswith("model.0.")
