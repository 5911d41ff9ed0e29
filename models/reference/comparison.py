"""How unlike the good boards each place of a board is, by each of several measures.

Pixels see what is thin, small or faint on a place that never varies. Pretrained features see a
wrong shape among parts that shift and shine differently on every board.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from boards.images import Image, size_of
from models.backbone.graph import Backbone, Features
from models.golden.lighting import match_colours
from models.golden.nonrigid_alignment import align_nonrigid
from models.reference.canvas import Canvas, View
from models.reference.envelope import (
    CELL,
    WINDOWS,
    CellMap,
    Envelope,
    Plane,
    cell_colours,
    planes_of,
)
from models.reference.memory_bank import MemoryBank
from models.reference.registration import downsampled


@dataclass(frozen=True)
class FeatureLevel:
    """One resolution and depth at which the backbone's features are compared."""

    side: int
    """The board is shrunk to the area of a square with this side."""
    stages: int
    reach: int


FEATURE_LEVELS = {"texture": FeatureLevel(576, 2, 1), "structure": FeatureLevel(320, 3, 2)}
_BUSY_SHARE = 0.97
_RIM_FEATURES = 2


@dataclass(frozen=True, eq=False)
class Description:
    """All that is measured on one board."""

    planes: dict[str, Plane]
    features: dict[str, Features]
    seen: CellMap
    """1 for the cells that count, else 0."""


class Describer:
    """Turns an aligned board into its pixel planes and backbone features."""

    def __init__(self, canvas: Canvas, graphs: Mapping[str, bytes], threads: int | None) -> None:
        self._backbones = {name: Backbone(graph, threads) for name, graph in graphs.items()}
        self._template = canvas.window_template
        self._template_cells = cell_colours(self._template)

    def __call__(self, view: View) -> Description:
        matched = match_colours(view.image, self._template, view.seen)
        # Features get the board unbent: they allow for shifts, and a bent lead must stay bent.
        # The widest measures get its own colours, so that a wrong solder mask still shows.
        features = {
            name: self._backbones[name](_fitted(image, FEATURE_LEVELS[name].side))
            for name, image in (("texture", matched), ("structure", view.image))
        }
        planes = planes_of(
            view.image, align_nonrigid(matched, self._template), self._template_cells
        )
        return Description(
            planes, features, (downsampled(view.seen * 255, 3) > 200).astype(np.float32)
        )

    def template_planes(self) -> dict[str, Plane]:
        """The planes of the median good board."""
        return planes_of(self._template, self._template, self._template_cells)


@dataclass(frozen=True, eq=False)
class Comparison:
    """What each measure has learned of the good boards."""

    envelopes: Mapping[str, Envelope]
    banks: Mapping[str, MemoryBank]
    tolerances: Mapping[str, CellMap]
    """For each measure, the difference that scores 1 at each cell."""

    def scores(self, board: Description) -> dict[str, CellMap]:
        """Each measure's anomaly map, before calibration."""
        differences = {
            name: envelope.excess(board.planes[name], name)
            for name, envelope in self.envelopes.items()
        } | {
            name: on_cells(name, bank.distances(board.features[name]), board.seen)
            for name, bank in self.banks.items()
        }
        return {
            name: scored(name, difference, self.tolerances[name], board.seen)
            for name, difference in differences.items()
        }


def scored(name: str, difference: CellMap, tolerance: CellMap, seen: CellMap) -> CellMap:
    """A difference in units of its place's tolerance.

    A board that differs a little everywhere, as in other light, must differ more to be called.
    The two widest measures go without that allowance, so that a large fault cannot excuse itself.
    """
    if name == "texture":
        seen = _without_rim(seen, FEATURE_LEVELS[name].side)
    score = np.asarray(difference / tolerance * seen, np.float32)
    if name in ("shade", "structure") or not seen.any():
        return score
    usual = float(np.quantile(score[seen > 0], _BUSY_SHARE))
    # Pixels mostly lie inside their envelope, while no two features are ever equal.
    allowance = 1 + usual if name in WINDOWS else max(1, usual)
    return np.asarray(score / allowance, np.float32)


def _without_rim(seen: CellMap, side: int) -> CellMap:
    """Features at the rim take in the cut along the outline, which a pixel's shift changes.

    The pixel measures still reach to the edge.
    """
    cells = round(_RIM_FEATURES * max(1, CELL * np.sqrt(seen.size) / side))
    square = np.ones((2 * cells + 1,) * 2, np.uint8)
    return np.asarray(cv2.erode(seen, square, borderValue=[0]), np.float32)


def on_cells(name: str, distances: Features, cells: CellMap) -> CellMap:
    """A level's distances on the grid of `cells`."""
    # A wrong shape spans several cells, and a speck does not.
    smooth = cv2.GaussianBlur(distances, (0, 0), 0.7) if name == "structure" else distances
    return np.asarray(cv2.resize(smooth, size_of(cells)), np.float32)


def _fitted(image: Image, side: int) -> Image:
    width, height = size_of(image)
    factor = min(1.0, side / np.sqrt(width * height))
    size_wh = [max(1, round(length * factor / 16)) * 16 for length in (width, height)]
    if factor < 0.25:
        image = downsampled(image, int(np.log2(0.5 / factor)))  # exact halvings are much faster
    return np.asarray(cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA), np.uint8)
