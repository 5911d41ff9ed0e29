"""The coordinate-wise median (Yin et al., 2018). It holds while most sites are honest.

BatchNorm statistics get the median too: under a mean they would be the way in.
"""

from functools import partial
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from federation.pools import Pool, Spool
from federation.strategies.fedavg import FedAvg
from federation.tensors import Shapes


class Median(FedAvg):
    name: ClassVar[str] = "median"
    by_class: Literal[False] = False

    def pool(self, shapes: Shapes, folder: Path | None) -> Pool:
        return Spool(shapes, partial(np.median, axis=0), folder)
