"""The interface of a federated learning strategy."""

from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

from federation.pools import Pool, RunningMean
from federation.tensors import Shapes, Tensors
from federation.update import LocalPlan, Optimizer


class Strategy(BaseModel):
    """How sites train, and how their updates become the next global model.

    In each round the engine calls `plan`, `effective_steps` for each update, `pool` and `step`.
    A strategy overrides those in which it departs from a weighted mean. Its fields are its
    settings, as a config file gives them. It holds no state: what must last from round to round
    goes into the `memory` that `step` returns, which is saved with the global model.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: ClassVar[str] = "custom"
    """What config files call it."""
    needs_single_updates: ClassVar[bool] = True
    """False if a weighted sum of the updates is enough, so that the server need see no more.

    Screening looks at single updates whichever it is, but is no part of the strategy.
    """

    optimizer: Optimizer = "muon"
    """The sites' optimiser."""
    sgd_momentum: float = Field(default=0.9, ge=0, lt=1)

    def plan(self, steps: int, learning_rate: float | None = None) -> LocalPlan:
        """How the sites are to train."""
        return LocalPlan(
            steps=steps,
            learning_rate=learning_rate,
            optimizer=self.optimizer,
            momentum=self.sgd_momentum if self.optimizer == "sgd" else 0.0,
        )

    def effective_steps(self, steps: int) -> float:
        """What each delta is divided by before pooling. The pool is multiplied by their mean."""
        return 1.0

    def pool(self, shapes: Shapes, folder: Path | None) -> Pool:
        """What reduces the sites' deltas to one. It may keep temporary files in `folder`."""
        return RunningMean(shapes)

    def step(self, delta: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        """The server's optimiser: the change in the weights, and the new memory.

        `delta` is the pooled delta of the trainable tensors, and the change has the same shapes.
        `memory` is empty in the first round, and after the global model is reset.
        """
        return delta, {}
