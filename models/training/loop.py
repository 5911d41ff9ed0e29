"""The one training loop, for any module, loss and batches."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from models.errors import ModelError
from models.folder import Weights

Batch = TypeVar("Batch")
Hook = Callable[[dict[str, nn.Parameter]], None]
OnStep = Callable[[int, float], None]


def run_steps(
    module: nn.Module,
    loss_of: Callable[[nn.Module, Batch], Tensor],
    batches: Iterable[Batch],
    optimizer: torch.optim.Optimizer,
    rates: Iterable[float],
    hook: Hook | None = None,
    on_step: OnStep | None = None,
    max_norm: float | None = None,
) -> list[float]:
    """Take one step for each learning rate, and return the losses.

    `hook` may change the gradients before each step, as FedProx and SCAFFOLD do. Clipping to
    `max_norm` comes first, so that their corrections stay whole.
    """
    parameters = {name: p for name, p in module.named_parameters() if p.requires_grad}
    losses: list[float] = []
    module.train()
    for rate, batch in zip(rates, batches, strict=False):
        for group in optimizer.param_groups:
            group["lr"] = rate
        optimizer.zero_grad()
        loss = loss_of(module, batch)
        if not math.isfinite(value := loss.item()):
            raise ModelError(
                f"training diverged at step {len(losses) + 1}: lower the learning rate"
            )
        loss.backward()
        if max_norm is not None:
            nn.utils.clip_grad_norm_(parameters.values(), max_norm, foreach=True)
        if hook:
            hook(parameters)
        optimizer.step()
        losses.append(value)
        if on_step:
            on_step(len(losses), value)
    return losses


def rate_at(progress: float, peak: float, warm_up: float = 0.03) -> float:
    """A short rise, then a straight fall to almost nothing. `progress` runs from 0 to 1."""
    return peak * min(0.05 + progress / warm_up, 1) * (1 - 0.98 * progress)


def optimizer_state_of(module: nn.Module, optimizer: torch.optim.Optimizer) -> Weights:
    """The state as named arrays, which safetensors can hold."""
    return {
        f"{type(optimizer).__name__}.{name}/{key}": value.cpu().numpy().copy()
        for name, parameter in module.named_parameters()
        for key, value in optimizer.state.get(parameter, {}).items()
        if value is not None
    }


def restore_optimizer(module: nn.Module, optimizer: torch.optim.Optimizer, state: Weights) -> None:
    """Load an optimiser's saved state.

    Another kind of optimiser starts afresh, as do tensors that an added class has reshaped.
    """
    by_parameter: dict[str, Weights] = {}
    for path, value in state.items():
        name, _, key = path.partition("/")
        by_parameter.setdefault(name, {})[key] = value
    for name, parameter in module.named_parameters():
        saved = by_parameter.get(f"{type(optimizer).__name__}.{name}", {})
        if not saved or any(v.shape != parameter.shape for k, v in saved.items() if k != "step"):
            continue
        optimizer.state[parameter] = {
            key: torch.tensor(value.item(), device=parameter.device)
            if key == "step"
            else torch.empty_like(parameter).copy_(torch.from_numpy(np.array(value)))
            for key, value in saved.items()
        }
