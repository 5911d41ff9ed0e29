"""A site's part in any strategy: adjust gradients while training, then make the update."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from federation.strategies.fedprox import ProximalHook
from federation.strategies.scaffold import ControlHook
from federation.tensors import Layout, Tensors
from federation.update import LocalPlan, Update


class LocalRound:
    """One site's training in a round, around any PyTorch loop.

    Call `hook` between backward and the optimiser's step, and `update` at the end.
    """

    def __init__(
        self,
        plan: LocalPlan,
        global_weights: Tensors,
        correction: Tensors | None = None,
        layout: Layout | None = None,
    ) -> None:
        """`correction` is what SCAFFOLD adds to each of this site's gradients."""
        self._global_weights = global_weights
        self._layout = layout or Layout.of(global_weights)
        self._control = ControlHook(correction or {}) if plan.controls else None
        self._proximal = ProximalHook(plan.proximal, global_weights) if plan.proximal else None

    def hook(self, parameters: Mapping[str, Any]) -> None:
        for adjust in (self._control, self._proximal):
            if adjust:
                adjust(parameters)

    def update(self, site: str, weights: Tensors, samples: int, steps: int) -> Update:
        delta = {
            name: np.asarray(
                np.subtract(weights[name], self._global_weights[name], dtype=np.float32)
            )
            for name in self._layout.shapes
        }
        control = self._control.mean_gradient(self._layout.trainable) if self._control else {}
        return Update(site, samples, steps, delta, control)
