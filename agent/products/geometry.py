"""From a picture's pixels to the board's own millimetres, and to the nearest part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agent.products.panel_layout import Turn
from boards.errors import DataError
from boards.pick_and_place import Placement

Point = tuple[float, float]

_LEAST_PIXELS = 20


@dataclass(frozen=True)
class Geometry:
    """Converts between the golden board's pixels and the millimetres of its drawing.

    As in CAD, x runs right and y up, seen from above. The camera is taken to look straight down,
    through a lens without distortion.
    """

    start: Point
    end: Point
    length_mm: float
    """The true distance between those two."""
    origin: Point
    origin_mm: Point = (0.0, 0.0)
    """The coordinates of that point, where the drawing's own origin is off the board."""
    turn: Turn = 0
    """How the board lies turned against its drawing."""
    mirrored: bool = False
    """For the bottom side, on which x runs to the left."""

    def __post_init__(self) -> None:
        if not math.dist(self.start, self.end) >= _LEAST_PIXELS:
            raise DataError(f"the known length must span at least {_LEAST_PIXELS} pixels")
        if not 0 < self.length_mm < math.inf:
            raise DataError("the known length must be more than 0 mm")

    @property
    def _matrix(self) -> NDArray[np.float64]:
        cos, sin = (f(math.radians(self.turn)) for f in (math.cos, math.sin))
        turned_back = np.array([[cos, -sin], [sin, cos]]) @ np.diag([1, -1])
        mm_per_pixel = self.length_mm / math.dist(self.start, self.end)
        return np.asarray(mm_per_pixel * np.diag([-1 if self.mirrored else 1, 1]) @ turned_back)

    def to_mm(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """Convert points of shape (N, 2) to millimetres."""
        return np.asarray(np.subtract(pixels, self.origin) @ self._matrix.T + self.origin_mm)

    def to_pixels(self, millimetres: ArrayLike) -> NDArray[np.float64]:
        """The inverse of `to_mm`."""
        offsets = np.subtract(millimetres, self.origin_mm)
        return np.asarray(offsets @ np.linalg.inv(self._matrix).T + self.origin)


def places_of(
    pixels: ArrayLike, geometry: Geometry, parts: Sequence[Placement]
) -> list[dict[str, Any]]:
    """Each point in millimetres, with the part whose centre is nearest, if there are parts."""
    places: list[dict[str, Any]] = []
    centres = np.array([(part.x_mm, part.y_mm) for part in parts])
    for x, y in geometry.to_mm(pixels).tolist():
        places.append({"x_mm": round(x, 2), "y_mm": round(y, 2)})
        if parts:
            distances = np.hypot(*(centres - (x, y)).T)
            nearest = parts[int(distances.argmin())].designator
            places[-1] |= {"designator": nearest, "designator_mm": round(float(distances.min()), 2)}
    return places
