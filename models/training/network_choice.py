"""Whether a model's network suits the labelled defects, and which network would.

A station that learns alone decides from its boxes. A fleet decides from counts of their sizes,
which add up across sites.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boards.boxes import Boxes, Floats
from boards.samples import Sample
from models.folder import Manifest
from models.framing import Framing
from models.networks.architectures import architecture_named
from models.training.sizing import DefectSizes, choose_architecture, choose_framing, choose_scale

LEAST_DEFECTS = 20
"""Fewer say too little about the sizes that a line meets."""
FIRST_ROUNDS = 4
"""A new network starts untrained, so it gets the steps of this many rounds before it may pass."""
_GROWTH_TO_TRY_AGAIN = 1.5
_BINS_AN_OCTAVE, _BINS = 8, 104
SIZE_COUNTS = 2 * _BINS
"""The length of what `count_sizes` gives."""


@dataclass(frozen=True)
class Misfit:
    """The network that suits some labelled `defects` better than the model's does, and why."""

    architecture: str
    scale: float
    framing: Framing
    reason: str
    defects: int

    @property
    def next_try(self) -> int:
        """The number of defects from which the change is tried again, if it fails now."""
        return math.ceil(_GROWTH_TO_TRY_AGAIN * self.defects)

    def report(self, due_at: int) -> dict[str, object]:
        """The change as a page shows it. It may be tried from `due_at` defects."""
        needed = max(0, due_at - self.defects)
        return {"architecture": self.architecture, "reason": self.reason, "defects_needed": needed}


def misfit_of(model: Manifest, samples: Sequence[Sample]) -> Misfit | None:
    """Judge a network by the sizes of these boards' defects, as `fedaoi train --arch auto` does."""
    if not _can_judge(model, defects := sum(len(one.boxes) for one in samples)):
        return None
    return _misfit(DefectSizes.of(_sizes_wh(model, samples)), defects, True, samples)


def count_sizes(model: Manifest, samples: Sequence[Sample]) -> list[int]:
    """Count the defects by the root of their area, and then by their longer side.

    Each has eight bins an octave, from 1 to 8,192 px.
    """
    sizes_wh = _sizes_wh(model, samples)
    lengths = np.stack([sizes_wh.prod(axis=1) ** 0.5, sizes_wh.max(axis=1)]).clip(1)
    bins = (np.log2(lengths) * _BINS_AN_OCTAVE).astype(int).clip(max=_BINS - 1)
    return [int(count) for row in bins for count in np.bincount(row, minlength=_BINS)]


def misfit_by_counts(model: Manifest, counts: Sequence[int], named: bool) -> Misfit | None:
    """Judge a network by the sum of sites' `count_sizes`.

    `named` says whether a classifier knows all those defects, which a class-agnostic network needs.
    """
    by_area, by_side = np.reshape(counts, (2, _BINS)).cumsum(axis=1)
    if not _can_judge(model, defects := int(by_area[-1])):
        return None

    def length(cumulative: Floats, share: float) -> float:
        """The middle of the bin that holds this quantile."""
        return float(2 ** ((np.searchsorted(cumulative, share * defects) + 0.5) / _BINS_AN_OCTAVE))

    sizes = DefectSizes(length(by_area, 0.05), length(by_area, 0.5), length(by_side, 0.95))
    return _misfit(sizes, defects, named, ())


def _can_judge(model: Manifest, defects: int) -> bool:
    """Only a network for small defects of one size is ever left, as the others cover those too."""
    return model.framing.is_two_pass and defects >= LEAST_DEFECTS


def _sizes_wh(model: Manifest, samples: Sequence[Sample]) -> Floats:
    """Products differ in resolution, and each one's own scale makes up for that."""
    scaled = [one.boxes.moved((one.scale or model.scale) / model.scale) for one in samples]
    return Boxes.join(scaled).sizes_wh


def _misfit(
    sizes: DefectSizes, defects: int, named: bool, samples: Sequence[Sample]
) -> Misfit | None:
    if sizes.fit_one_level:
        return None
    architecture, reason = choose_architecture(sizes, fixed_classes=not named)
    framing = choose_framing(architecture_named(architecture), sizes)
    return Misfit(architecture, choose_scale(framing, sizes, samples), framing, reason, defects)
