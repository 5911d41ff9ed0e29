"""The detection head's row for a class is averaged over the sites that have seen that class.

A site that lacks a class only ever learns to deny it, and in a plain mean such sites outvote the
one that knows it. Sites send shares, not counts, so that no claim outgrows a site's capped weight.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from federation.tensors import Array, Shapes, Tensors
from federation.update import Update, UpdateRefused


@dataclass(frozen=True, eq=False)
class ClassRows:
    """One site's deltas for the tensors that have a row for each class."""

    deltas: Tensors
    """Each is (classes, ...)."""
    mix: Array
    """(classes,), summing to 1."""

    @classmethod
    def of(cls, update: Update, shapes: Shapes, effective_steps: float) -> "ClassRows":
        """A site with no mix, or with no defects, counts evenly in each class."""
        classes = next(iter(shapes.values()))[0]
        mix = np.zeros(classes) if update.class_mix is None else update.class_mix
        if mix.shape != (classes,):
            raise UpdateRefused(
                update.site, f"its class mix has shape {mix.shape}, not {(classes,)}"
            )
        if not ((mix >= 0) & (mix <= 1)).all():
            raise UpdateRefused(update.site, "its class mix holds shares that are not from 0 to 1")
        mix = mix.astype(np.float64) if mix.any() else np.ones(classes)
        return cls({name: update.delta[name] / effective_steps for name in shapes}, mix / mix.sum())


def pool_by_class(sites: Mapping[str, ClassRows], weights: Mapping[str, float]) -> Tensors:
    """Each tensor's mean over the sites in `weights`. A class that none has gets the plain mean."""
    rows = [sites[site] for site in weights]
    plain = np.array(list(weights.values()), np.float64)[:, None]
    class_weights = plain * np.stack([one.mix for one in rows])
    class_weights = np.where(class_weights.any(axis=0), class_weights, plain)
    class_weights /= class_weights.sum(axis=0)
    return {
        name: np.einsum(
            "sc,sc...->c...", class_weights, np.stack([one.deltas[name] for one in rows])
        )
        for name in rows[0].deltas
    }
