"""FedNova (Wang et al., 2020): a site that takes more steps gets no more say for it.

It is derived for SGD, so sites use that by default. With AdamW or Muon, whose steps are all of
about one size, the effort is the plain number of steps. With equal steps it is FedAvg.
"""

from typing import ClassVar

from federation.strategies.fedavg import FedAvg
from federation.update import Optimizer


class FedNova(FedAvg):
    name: ClassVar[str] = "fednova"
    optimizer: Optimizer = "sgd"

    def effort(self, steps: int) -> float:
        """How many times a constant gradient would be applied, momentum included."""
        r = self.plan(steps).momentum
        return (steps - r * (1 - r**steps) / (1 - r)) / (1 - r)
