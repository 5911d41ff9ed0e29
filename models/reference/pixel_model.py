"""How far a board's pixels lie from any blend of the good boards.

Glare, focus and the lean of tall parts change many pixels together, in ways that the good boards
show. So a board is first fitted by their principal components (Turk and Pentland, 1991). What is
left over counts in units of what good boards leave over at that place.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from models.reference.planes import CellMap, Plane, PlaneKind

_STRONG, _REFITS = 40, 2


@dataclass(frozen=True, eq=False)
class PixelModel:
    """What the good boards are like in one plane."""

    kind: PlaneKind
    components: NDArray[np.float32]
    """(K, H * W * channels), scaled so that projecting onto them is a ridge regression."""
    spread: Plane
    """The standard deviation of what a good board leaves over."""

    def distances(self, plane: Plane) -> CellMap:
        """How far each cell lies from the best blend of good boards. About 1 on a good board."""
        shares = self.components @ plane.ravel()
        ratios = self._ratios(plane, shares)
        # A strong fault pulls the blend away everywhere, so it is fitted again without the fault.
        for _ in range(_REFITS):
            if (worst := cv2.norm(ratios, cv2.NORM_INF)) < _STRONG:
                break
            fault = np.flatnonzero(np.abs(ratios) > worst / 8)
            excess = ratios.take(fault) * self.spread.take(fault)
            ratios = self._ratios(plane, shares - self.components.take(fault, axis=1) @ excess)
        return self.kind.on_cells(ratios)

    def _ratios(self, plane: Plane, shares: NDArray[Any]) -> Plane:
        """What a blend with these shares of the components leaves over of `plane`, in spreads."""
        blend = np.reshape(shares @ self.components, plane.shape)
        return np.divide(np.subtract(plane, blend, out=blend), self.spread, out=blend)
