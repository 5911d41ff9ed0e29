"""The coordinate-wise median (Yin et al., 2018). It holds while most sites are honest.

BatchNorm statistics get the median too: a mean of them would let one bad site spoil the model.
"""

from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from federation.pools import Pool, Spool
from federation.strategies.base import Strategy
from federation.tensors import Shapes


class Median(Strategy):
    name: ClassVar[str] = "median"
    needs_single_updates: ClassVar[bool] = True

    def pool(self, shapes: Shapes, folder: Path | None) -> Pool:
        return Spool(shapes, partial(np.median, axis=0), folder)
