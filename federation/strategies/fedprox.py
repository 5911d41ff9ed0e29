"""FedProx (Li et al., 2020): each local gradient gains mu (y - x), a pull towards the global model.

A detector's loss is summed over the batch, so published values of mu do not carry over.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from federation.strategies.fedavg import FedAvg
from federation.tensors import Tensors
from federation.update import LocalPlan


class FedProx(FedAvg):
    name: ClassVar[str] = "fedprox"
    mu: float = Field(default=0.01, ge=0)

    def plan(self, steps: int, learning_rate: float | None = None) -> LocalPlan:
        return super().plan(steps, learning_rate).model_copy(update={"proximal": self.mu})


class ProximalHook:
    """Pulls each PyTorch parameter towards the global weights, through its gradient."""

    def __init__(self, mu: float, global_weights: Tensors) -> None:
        self._mu = mu
        self._global_weights = global_weights
        self._anchors: dict[str, Any] = {}

    def __call__(self, parameters: Mapping[str, Any]) -> None:
        for name, parameter in parameters.items():
            if parameter.grad is None:
                continue
            if name not in self._anchors:
                self._anchors[name] = parameter.new_tensor(self._global_weights[name])
            parameter.grad.add_(parameter.detach() - self._anchors[name], alpha=self._mu)
