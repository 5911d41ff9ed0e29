"""FedAvg (McMahan et al., 2017): move the head by the sample-weighted mean of the deltas."""

from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

from federation.pools import Pool, RunningMean
from federation.tensors import Shapes, Tensors
from federation.update import LocalPlan, Optimizer


class FedAvg(BaseModel):
    """A strategy holds settings only. What it remembers between rounds is the head's `memory`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: ClassVar[str] = "fedavg"
    optimizer: Optimizer = "muon"
    """The sites' optimiser."""
    sgd_momentum: float = Field(default=0.9, ge=0, lt=1)
    by_class: bool = True
    """Whether the head's row for a class is weighed by each site's share of that class."""

    def plan(self, steps: int, learning_rate: float | None = None) -> LocalPlan:
        """What the sites are told to do."""
        return LocalPlan(
            steps=steps,
            learning_rate=learning_rate,
            optimizer=self.optimizer,
            momentum=self.sgd_momentum if self.optimizer == "sgd" else 0.0,
        )

    def effort(self, steps: int) -> float:
        """Deltas are divided by this before pooling, and the pool multiplied by its mean."""
        return 1.0

    def pool(self, shapes: Shapes, folder: Path | None) -> Pool:
        return RunningMean(shapes)

    def step(self, delta: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        """From the pooled delta of the trainable tensors, the head's move and the new memory."""
        return delta, {}
