"""The coordinate-wise trimmed mean (Yin et al., 2018), of BatchNorm statistics too."""

import math
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import Field

from federation.pools import Pool, Spool
from federation.strategies.base import Strategy
from federation.tensors import Array, Shapes


class TrimmedMean(Strategy):
    name: ClassVar[str] = "trimmed_mean"
    needs_single_updates: ClassVar[bool] = True
    trim: float = Field(default=0.2, gt=0, lt=0.5)
    """The share of sites dropped at each end, rounded up so that small fleets are covered."""

    def pool(self, shapes: Shapes, folder: Path | None) -> Pool:
        return Spool(shapes, self._combine, folder)

    def _combine(self, values: Array) -> Array:
        """(sites, values) to (values,)."""
        sites = len(values)
        cut = min(math.ceil(round(self.trim * sites, 9)), (sites - 1) // 2)
        return np.sort(values, axis=0)[cut : sites - cut].mean(axis=0, dtype=np.float64)
