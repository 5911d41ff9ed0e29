"""An update as integers that add up: weighted deltas, and the weights to divide their sum by.

Every value is bounded before it is rounded, so that no sum of honest sites can overflow.
"""

import math

import numpy as np

from federation.errors import FederationError
from federation.privacy.primitives import Words
from federation.strategies import FedNova
from federation.tensors import Array, Layout, Tensors, is_variance
from federation.update import LocalPlan, Update
from federation.wire.secure_messages import SecurePlan

WEIGHT_RANGE = 2.0
"""The most that one round may change a trainable value by."""
STATISTIC_RANGE = 100.0
"""The same for a BatchNorm statistic, in units of its own spread."""
_BATCH_NORM_EPSILON = 1e-3
_NARROW_BITS = 24
_HEADER = 3
"""A one for each site, its boards, and its weighted share of the steps."""


class UpdateVector:
    """The layout that all sites and the aggregator work out from the same request.

    The first `wide` words travel in four bytes each, and the trainable tensors in three.
    """

    def __init__(self, global_weights: Tensors, plan: LocalPlan, secure: SecurePlan) -> None:
        self._plan, self._secure, layout = plan, secure, Layout.of(global_weights)
        sites = len(secure.invited)
        wide, narrow = (float((2 ** (bits - 1) - 1) // sites) for bits in (32, _NARROW_BITS))
        self._levels = wide
        statistics = {
            name: STATISTIC_RANGE * _spread(name, global_weights) for name in layout.statistics
        }
        # Each part: its tensor's name, its range, and its levels.
        self._parts: list[tuple[str, Array | float, float]] = [
            *((name, limit, wide) for name, limit in statistics.items()),
            *((name, WEIGHT_RANGE, narrow) for name in layout.trainable),
        ]
        self._shapes, self._trainable = layout.shapes, layout.trainable
        self.size = _HEADER + sum(self._count(name) for name, *_ in self._parts)
        self.wide = self.size - sum(map(self._count, layout.trainable))

    def _count(self, name: str) -> int:
        return math.prod(self._shapes[name])

    def encode(self, update: Update, rng: np.random.Generator) -> Words:
        """Quantise a weighted update for a secure sum.

        Rounding is stochastic, so that its errors cancel over sites and do not add up.
        """
        samples = min(update.samples, self._secure.max_samples)
        weight, pace = samples / self._secure.max_samples, self._pace(update.steps)
        parts = [np.array([1, samples, weight * pace * self._levels])]
        for name, limit, levels in self._parts:
            delta = update.delta[name] / (pace if name in self._trainable else 1)
            if not np.isfinite(delta).all():
                raise FederationError(f"tensor {name} holds NaN or infinity")
            parts.append((np.clip(delta / limit, -1, 1).astype(float) * weight * levels).ravel())
        exact = np.concatenate(parts)
        return np.floor(exact + rng.random(len(exact))).astype(np.int32).view(np.uint32)

    def decode(self, total: Words, sites: int) -> Update:
        """The sites' weighted mean, as one update. Raises `FederationError` for a garbled sum."""
        values = total.view(np.int32).copy()
        spare = 32 - _NARROW_BITS
        values[self.wide :] = values[self.wide :] << spare >> spare
        ones, samples, paced = values[:_HEADER].tolist()
        if ones != sites or not sites <= samples <= sites * self._secure.max_samples or paced <= 0:
            raise FederationError("the sum is garbled: a site did not mask as it should")
        weight = samples / self._secure.max_samples
        pace = paced / self._levels / weight
        start, delta = _HEADER, {}
        for name, limit, levels in self._parts:
            part = values[start : (start := start + self._count(name))].reshape(self._shapes[name])
            factor = pace if name in self._trainable else 1
            delta[name] = np.asarray(part / levels * limit / weight * factor, np.float32)
        return Update("the sum", samples, self._plan.steps, delta)

    def _pace(self, steps: int) -> float:
        """A site's effective steps, as a share of those that were asked for."""
        if not self._secure.per_step:
            return 1.0
        nova = FedNova(optimizer=self._plan.optimizer, sgd_momentum=self._plan.momentum)
        return nova.effective_steps(steps) / nova.effective_steps(self._plan.steps)


def _spread(name: str, weights: Tensors) -> Array:
    variance = weights.get(name.replace("running_mean", "running_var"), 1) + _BATCH_NORM_EPSILON
    return np.asarray(variance if is_variance(name) else np.sqrt(variance), float)
