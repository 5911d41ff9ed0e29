"""Checks that an update must pass before it may change the global model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median, median_low

import numpy as np

from federation.tensors import Layout, Shapes, Tensors, is_variance, norm
from federation.update import LocalPlan, Update, UpdateRefused

# BatchNorm statistics follow a site's camera, so honest ones move far more than weights do.
STATISTICS_NORM = 100.0


@dataclass(frozen=True)
class Limits:
    """Bounds on how far one site, faulty or hostile, can move the global model."""

    max_samples: int = 100_000
    sample_ratio: float = 3.0
    """No site weighs more than this many times the round's median site."""
    max_norm: float = 2.0
    """The largest delta, as a multiple of the global model's norm."""
    norm_ratio: float = 5.0
    """The largest delta, as a multiple of the round's median. It needs three updates."""


NO_LIMITS = Limits(2**53, math.inf, math.inf, math.inf)


@dataclass(frozen=True)
class Size:
    """The L2 norm of a set of tensors."""

    norm: float
    largest: str
    """The tensor with the largest share of the norm."""


def screen(
    update: Update, global_weights: Tensors, layout: Layout, plan: LocalPlan, limits: Limits
) -> Size:
    """Raise UpdateRefused, naming site and tensor, for what is wrong with an update on its own."""
    site = update.site
    if update.samples < 1:
        raise UpdateRefused(site, f"claims {update.samples} samples")
    if not 1 <= update.steps <= plan.steps:
        raise UpdateRefused(site, f"claims {update.steps} steps, where {plan.steps} were requested")
    _check_tensors(site, "tensor", update.delta, layout.shapes)
    _check_tensors(site, "control", update.control, layout.trainable if plan.controls else {})
    for name in layout.statistics:
        delta, start = update.delta[name], global_weights[name]
        if is_variance(name) and (delta < -start * 1.001).any():
            raise UpdateRefused(site, f"tensor {name} would be a negative variance")
        if norm([delta]) > STATISTICS_NORM * limits.max_norm * (norm([start]) + start.size**0.5):
            raise UpdateRefused(site, f"tensor {name} has an outsized norm, {norm([delta]):.3g}")
    size = size_of(update.delta, layout.trainable)
    bound = limits.max_norm * max(1.0, norm(global_weights[name] for name in layout.trainable))
    if size.norm > bound:
        raise UpdateRefused(site, _outsized(size, f"the limit is {bound:.3g}"))
    return size


def _check_tensors(site: str, noun: str, tensors: Tensors, shapes: Shapes) -> None:
    if unknown := sorted(tensors.keys() - shapes.keys()):
        raise UpdateRefused(site, f"{noun} {unknown[0][:100]!r} is not part of the model")
    for name, shape in shapes.items():
        if name not in tensors:
            raise UpdateRefused(site, f"{noun} {name} is missing")
        if tensors[name].shape != shape:
            raise UpdateRefused(site, f"{noun} {name} has shape {tensors[name].shape}, not {shape}")
        if not np.isfinite(tensors[name]).all():
            raise UpdateRefused(site, f"{noun} {name} holds NaN or infinity")


def size_of(tensors: Tensors, shapes: Shapes) -> Size:
    norms = {name: norm([tensors[name]]) for name in shapes}
    return Size(math.hypot(*norms.values()), max(norms, key=norms.__getitem__, default=""))


def outliers(sizes: Mapping[str, Size], limits: Limits) -> dict[str, UpdateRefused]:
    """The sites whose tensors dwarf their peers'."""
    usual = median(size.norm for size in sizes.values()) if len(sizes) >= 3 else 0.0
    return {
        site: UpdateRefused(site, _outsized(size, f"the round's median is {usual:.3g}"))
        for site, size in sizes.items()
        if usual and size.norm > limits.norm_ratio * usual
    }


def _outsized(size: Size, limit: str) -> str:
    return f"outsized norm {size.norm:.3g}, most of all in tensor {size.largest}; {limit}"


def capped(samples: Mapping[str, int], limits: Limits) -> dict[str, float]:
    """Each site's weight. The lower median keeps one of two sites from setting its own cap."""
    cap = min(limits.max_samples, limits.sample_ratio * median_low(samples.values()))
    return {site: min(count, cap) for site, count in samples.items()}
