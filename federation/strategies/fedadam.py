"""FedAdam (Reddi et al., 2021): Adam on the server, with the pooled delta as its gradient.

As in the paper, the moments get no bias correction.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field

from federation.strategies.fedavg import FedAvg
from federation.tensors import Tensors, add_prefix, strip_prefix


class FedAdam(FedAvg):
    name: ClassVar[str] = "fedadam"
    server_rate: float = Field(default=0.01, gt=0)
    beta1: float = Field(default=0.9, ge=0, lt=1)
    beta2: float = Field(default=0.99, ge=0, lt=1)
    tau: float = Field(default=1e-3, gt=0)

    def step(self, delta: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        first, second = strip_prefix(memory, "first"), strip_prefix(memory, "second")
        move = {}
        for name, d in delta.items():
            first[name] = self.beta1 * first.get(name, 0.0) + (1 - self.beta1) * d
            second[name] = self.beta2 * second.get(name, 0.0) + (1 - self.beta2) * d * d
            move[name] = self.server_rate * first[name] / (np.sqrt(second[name]) + self.tau)
        return move, add_prefix(first, "first") | add_prefix(second, "second")
