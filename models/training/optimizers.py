"""The optimisers on offer."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

OptimizerName = Literal["muon", "adamw", "sgd"]
_BETAS = (0.9, 0.99)
_DECAY = 0.05
_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al., 2024) for the inner convolutions, and AdamW for everything else.

    It needs about half of AdamW's steps here. torch's and ultralytics' own versions compute in
    bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, inner: list[nn.Parameter], others: list[nn.Parameter]) -> None:
        super().__init__(others, betas=_BETAS, weight_decay=0, fused=True)
        self._inner = inner

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        super().step()
        rate = self.param_groups[0]["lr"]
        for parameter in self._inner:
            assert parameter.grad is not None
            if not self.state[parameter]:
                self.state[parameter]["momentum"] = torch.zeros_like(parameter)
            momentum = self.state[parameter]["momentum"].lerp_(parameter.grad, 1 - _BETAS[0])
            ahead = momentum.lerp(parameter.grad, 1 - _BETAS[0]).permute(0, 2, 3, 1)
            update = orthogonalised(ahead.flatten(1)).reshape(ahead.shape).permute(0, 3, 1, 2)
            # Scaled to move each weight about as far as Adam's sign-like step would at most.
            size = 0.8 * parameter[0].numel() ** 0.5
            parameter.mul_(1 - rate * _DECAY).add_(update, alpha=-rate * size)

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for parameter in self._inner:
            parameter.grad = None


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought close to 1, by five Newton-Schulz steps.

    The steps run on the Gram matrix, which is far smaller than a convolution's own.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    gram = matrix @ matrix.T
    product = torch.eye(len(gram), device=gram.device)
    for _ in range(5):
        factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal().add_(a)
        product, gram = factor @ product, factor @ gram @ factor
    return product @ matrix


def make_optimizer(network: nn.Module, name: str, momentum: float) -> torch.optim.Optimizer:
    """The optimiser of an `OptimizerName`. The training loop sets its learning rate."""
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
