"""How far each place of a board lies from the good boards, by features and by pixels.

Pretrained features see a wrong shape among parts that shift and shine differently on every board.
Pixels see what is thin, small or faint.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, size_of
from models.backbone.graph import Backbone, Features
from models.golden.geometry import downsampled, halved, quantile
from models.golden.template import CELL_HALVINGS, AlignedBoard
from models.parallel import parallel_map, side_by_side
from models.reference.memory_bank import MemoryBank
from models.reference.pixel_model import PixelModel
from models.reference.planes import CellMap, Plane, planes_of

STRUCTURE = "structure"
"""The measure that compares features. The others have the names of their planes."""
FEATURE_SIDE = 352
"""For the backbone, a larger board is shrunk to the area of a square with this side."""
_LEVEL_QUANTILE = 0.7
_CUT = np.ones((5, 5), np.uint8)
_RIM = np.ones((9, 9), np.uint8)
"""The outline is right to a few pixels, and the belt shows along it."""


@dataclass(frozen=True, eq=False)
class Description:
    """All that is measured on one board."""

    features: Features
    planes: Mapping[str, Plane]
    seen: NDArray[np.bool_]
    """The cells that count."""
    whole: NDArray[np.bool_]
    """The features that count."""


def describe(
    board: AlignedBoard, backbone: Backbone, feature_side: int = FEATURE_SIDE
) -> Description:
    """An aligned board's features and planes."""

    def shrunk() -> tuple[NDArray[np.bool_], Image]:
        inner = np.asarray(cv2.erode(board.seen * 255, _RIM, borderValue=[0]), np.uint8)
        return downsampled(inner, CELL_HALVINGS) > 150, for_backbone(board.image, feature_side)

    prepared, planes = side_by_side(shrunk, lambda: planes_of(board.image))
    seen, small = prepared
    features = backbone(small)
    # Features at a picture's edge take in the cut, which lies elsewhere on every board.
    whole = cv2.resize(seen.astype("B"), size_of(features), interpolation=cv2.INTER_NEAREST_EXACT)
    whole = cv2.erode(whole, _CUT, borderValue=[0]) if board.is_cut else np.ones_like(whole)
    return Description(features, planes, seen, whole > 0)


@dataclass(frozen=True, eq=False)
class Distances:
    """One board's map for each measure, and the cells that count."""

    maps: Mapping[str, CellMap]
    seen: NDArray[np.bool_]

    def level(self, name: str) -> float:
        """How far the board differs in most places, as it does in other light or focus."""
        cells = self.maps[name][self.seen]
        return quantile(cells, _LEVEL_QUANTILE) if cells.size else 0.0


@dataclass(frozen=True, eq=False)
class AnomalyModel:
    """What each measure has learned of the good boards."""

    bank: MemoryBank
    pixels: Mapping[str, PixelModel]

    def distances(self, board: Description, usable: NDArray[np.bool_] | None = None) -> Distances:
        """Each measure's map, before calibration. `usable` limits the search in the bank."""

        def of_measure(name: str) -> CellMap:
            if name != STRUCTURE:
                return self.pixels[name].distances(board.planes[name])
            # A wrong shape spans several cells, and a speck does not.
            nearest = self.bank.distances(board.features, usable) * board.whole
            nearest = np.asarray(cv2.GaussianBlur(nearest, (0, 0), 1), np.float32)
            return np.asarray(cv2.resize(nearest, size_of(board.seen)), np.float32)

        names = [*self.pixels, STRUCTURE]
        return Distances(dict(zip(names, parallel_map(of_measure, names), strict=True)), board.seen)


def for_backbone(image: Image, side: int = FEATURE_SIDE) -> Image:
    """Shrink to at most the area of a square with this side, and to multiples of 16."""
    width, height = size_of(image)
    factor = min(1.0, side / np.sqrt(width * height))
    size_wh = [max(1, round(length * factor / 16)) * 16 for length in (width, height)]
    if size_wh == [width, height]:
        return image
    image = downsampled(image, max(0, int(np.log2(0.6 / factor))))
    # This is nearly `INTER_AREA`, which takes four times as long at any factor but a whole one.
    return halved(np.asarray(cv2.resize(image, [2 * side for side in size_wh]), np.uint8))
