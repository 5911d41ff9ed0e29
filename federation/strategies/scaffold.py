"""SCAFFOLD (Karimireddy et al., 2020): each step uses g + c - c_i, which cancels a site's drift.

It departs from the paper in two ways. A site's control c_i is its round's mean raw gradient, as
the paper's (x - y) / (K lr) is wrong under momentum. And the server keeps every c_i and hands
out c - c_i, so that the two ends cannot disagree after a crash or a refused update.

It is derived for SGD, so sites use that by default. With AdamW or Muon the correction is added
before they rescale the gradient, and the paper's guarantees no longer hold.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from federation.pools import RunningMean
from federation.strategies.fedavg import FedAvg
from federation.tensors import Shapes, Tensors
from federation.update import LocalPlan, Optimizer, Update


class Scaffold(FedAvg):
    name: ClassVar[str] = "scaffold"
    needs_single_updates: ClassVar[bool] = True
    """The server keeps each site's control."""
    optimizer: Optimizer = "sgd"

    def plan(self, steps: int, learning_rate: float | None = None) -> LocalPlan:
        return super().plan(steps, learning_rate).model_copy(update={"controls": True})


def server_control(
    shapes: Shapes, latest: Mapping[str, Callable[[], Update]], weights: Mapping[str, float]
) -> Tensors:
    """The weighted mean of every enrolled site's control, which is zero until it sends one."""
    mean = RunningMean(shapes)
    for site, weight in weights.items():
        mean.add(latest[site]().control if site in latest else {}, weight)
    return {name: np.asarray(value, np.float32) for name, value in mean.result().items()}


class ControlHook:
    """Adds c - c_i to each PyTorch parameter's gradient, and sums the raw ones for the new c_i."""

    def __init__(self, correction: Tensors) -> None:
        self._correction = correction
        self._shifts: dict[str, Any] = {}
        self._sums: dict[str, Any] = {}
        self._steps = 0

    def __call__(self, parameters: Mapping[str, Any]) -> None:
        self._steps += 1
        for name, parameter in parameters.items():
            if parameter.grad is None:
                continue
            if name not in self._sums:
                self._sums[name] = parameter.new_zeros(parameter.shape)
                self._shifts[name] = parameter.new_tensor(self._correction.get(name, 0.0))
            self._sums[name].add_(parameter.grad)
            parameter.grad.add_(self._shifts[name])

    def mean_gradient(self, shapes: Shapes) -> Tensors:
        means = {name: (total / self._steps).cpu().numpy() for name, total in self._sums.items()}
        return {
            name: means.get(name, np.zeros(shape, np.float32)) for name, shape in shapes.items()
        }
