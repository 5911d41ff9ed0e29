"""FedAvgM (Hsu et al., 2019): momentum on the server. v = beta v + D, then x += lr v."""

from typing import ClassVar

from pydantic import Field

from federation.strategies.fedavg import FedAvg
from federation.tensors import Tensors, add_prefix, strip_prefix


class FedAvgM(FedAvg):
    name: ClassVar[str] = "fedavgm"
    beta: float = Field(default=0.5, ge=0, lt=1)
    server_rate: float = Field(default=1.0, gt=0)

    def step(self, delta: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        before = strip_prefix(memory, "velocity")
        velocity = {name: self.beta * before.get(name, 0.0) + d for name, d in delta.items()}
        move = {name: self.server_rate * v for name, v in velocity.items()}
        return move, add_prefix(velocity, "velocity")
