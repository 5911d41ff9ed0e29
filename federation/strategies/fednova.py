"""FedNova (Wang et al., 2020): a site that takes more steps gets no more weight for it.

It is derived for SGD, so sites use that by default. With AdamW or Muon, whose steps are all of
about one size, the effective steps are the plain count. With equal steps it is FedAvg.
"""

from typing import ClassVar

from federation.strategies.fedavg import FedAvg
from federation.update import Optimizer


class FedNova(FedAvg):
    name: ClassVar[str] = "fednova"
    optimizer: Optimizer = "sgd"

    def effective_steps(self, steps: int) -> float:
        """How many times a constant gradient would be applied, momentum included."""
        r = self.plan(steps).momentum
        return (steps - r * (1 - r**steps) / (1 - r)) / (1 - r)
