"""Differential privacy for one site's update: the Gaussian mechanism (Dwork and Roth, 2014)."""

from dataclasses import dataclass

import numpy as np

from federation.tensors import Layout, norm
from federation.update import Update

STATED_SAMPLES = 100
"""A site's true number of boards would be released with no noise, so all such sites state this."""


@dataclass(frozen=True)
class GaussianMechanism:
    """Clips an update to `clip_norm`, and adds noise of `noise_multiplier` times that size."""

    clip_norm: float
    noise_multiplier: float

    def apply(self, update: Update, layout: Layout, rng: np.random.Generator) -> Update:
        """Clip an update and add noise. BatchNorm statistics are withheld, and not noised."""
        size = norm(update.delta[name] for name in layout.trainable)
        # A diverged run counts as no change, since failing would tell something of the boards too.
        factor = self.clip_norm / max(size, self.clip_norm) if np.isfinite(size) else 0
        deviation = self.clip_norm * self.noise_multiplier
        delta = {name: np.zeros(shape, np.float32) for name, shape in layout.statistics.items()}
        for name, shape in layout.trainable.items():
            clipped = np.nan_to_num(update.delta[name]).astype(float) * factor
            delta[name] = np.asarray(clipped + rng.normal(0, deviation, shape), np.float32)
        return Update(update.site, STATED_SAMPLES, update.steps, delta)
