"""Learning how much each place may vary, and scoring each good board against all the others."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from models.reference.comparison import FEATURE_LEVELS, Comparison, Description, on_cells, scored
from models.reference.envelope import WINDOWS, CellMap, Extremes, Plane, deviation
from models.reference.memory_bank import Coreset

_NOISE = 1.0
"""Grey levels that no camera holds steady."""
_LEAST_DISTANCE = 0.05
_EDGE_PRIOR = 0.25


@dataclass(frozen=True, eq=False)
class Learned:
    """What two passes over the good boards give."""

    comparison: Comparison
    left_out: dict[str, list[float]]
    """For each measure, each board's worst score against the others. Empty for one board."""
    variation: CellMap
    """The good boards' mean difference from the template, in grey levels."""


def learn(boards: Callable[[], Iterable[Description]], template: Mapping[str, Plane]) -> Learned:
    """`boards` is called twice, so that they need not all be in memory."""
    extremes: dict[str, Extremes] = {}
    coresets: dict[str, Coreset] = {}
    deviations: dict[str, list[Any]] = defaultdict(list)
    seen: list[NDArray[np.bool_]] = []
    for board in boards():
        if seen:
            for name, plane in board.planes.items():
                extremes[name].add(plane)
            for name, features in board.features.items():
                coresets[name].add(features)
        else:
            extremes = {name: Extremes(plane) for name, plane in board.planes.items()}
            coresets = {name: Coreset(features) for name, features in board.features.items()}
        for name, plane in board.planes.items():
            deviations[name].append(deviation(plane, template[name], name).astype(np.float16))
        seen.append(board.seen.astype(bool))
    filled = {
        name: coresets.pop(name).finish(FEATURE_LEVELS[name].reach) for name in list(coresets)
    }

    surprises: dict[str, list[Any]] = defaultdict(list)
    for index, board in enumerate(boards() if len(seen) > 1 else ()):
        for name, plane in board.planes.items():
            excess = extremes[name].envelope(name, without=plane).excess(plane, name)
            surprises[name].append((excess * board.seen).astype(np.float16))
        for name, (bank, owners) in filled.items():
            distances = bank.distances(board.features[name], usable=owners != index)
            surprises[name].append(on_cells(name, distances, board.seen).astype(np.float16))

    tolerances, left_out = {}, {}
    shown = np.array(seen)
    for name in (*extremes, *filled):
        edges = _edges(template[name], name) if name in template else None
        spread = _Spread(
            name, deviations.get(name) or surprises[name], surprises[name], shown, edges
        )
        tolerances[name] = spread.tolerance()
        left_out[name] = [
            float(
                scored(
                    name, own.astype("f"), spread.tolerance(index), shown[index].astype("f")
                ).max()
            )
            for index, own in enumerate(surprises[name])
        ]
    envelopes = {name: extreme.envelope(name) for name, extreme in extremes.items()}
    banks = {name: bank for name, (bank, _) in filled.items()}
    variation = sum(
        np.mean(deviations[name], axis=0, dtype="f") for name in ("lightness", "colour")
    )
    return Learned(Comparison(envelopes, banks, tolerances), left_out, np.asarray(variation, "f"))


class _Spread:
    """One measure's statistics by cell, kept so that any one board can be taken out again."""

    def __init__(
        self,
        name: str,
        deviations: list[Any],
        surprises: list[Any],
        seen: NDArray[np.bool_],
        edges: CellMap | None,
    ) -> None:
        self._name, self._deviations, self._surprises = name, deviations, surprises
        self._seen, self._edges = seen, edges
        self._count = seen.sum(axis=0, dtype=np.float32)
        self._total, self._worst, self._runner_up = np.zeros((3, *seen.shape[1:]), np.float32)
        for own, shown in zip(deviations, seen, strict=False):
            self._total += own * shown
        for own in surprises:
            self._runner_up = np.maximum(self._runner_up, np.minimum(self._worst, own))
            self._worst = np.maximum(self._worst, own)

    def tolerance(self, without: int | None = None) -> CellMap:
        total, count, worst = self._total, self._count, self._worst
        if self._name == "structure":
            # Parts that vary are also where shapes go wrong, so no place gets more room here.
            return np.ones_like(total)
        if without is not None:
            total = total - self._deviations[without] * self._seen[without]
            count = count - self._seen[without]
            worst = np.where(self._surprises[without] == worst, self._runner_up, worst)
        mean = total / count.clip(1)
        typical = float(np.median(mean[self._count > 0]))
        if self._name not in WINDOWS:
            return _spread_out(mean, 1, 1) + max(0.3 * typical, _LEAST_DISTANCE)
        assert self._edges is not None
        # Few boards do not show how focus changes an edge, so that is assumed until they do.
        assumed = _EDGE_PRIOR * self._edges / count.clip(1)
        # Where one good board held a surprise, the next one tends to hold another close by.
        nearby = _spread_out(worst, 3, 1.25)
        tolerance = _spread_out(mean + assumed, 1, 0.7) + nearby + 0.3 * typical + _NOISE
        return np.asarray(tolerance, np.float32)


def _edges(plane: Plane, name: str) -> CellMap:
    square = np.ones((3, 3), np.uint8)
    rims: Any = cv2.dilate(plane, square), cv2.erode(plane, square)
    return deviation(rims[0], rims[1], name)


def _spread_out(cells: CellMap, side: int, sigma: float) -> CellMap:
    grown = cv2.dilate(cells.astype(np.float32), np.ones((side, side), np.uint8))
    return np.asarray(cv2.GaussianBlur(grown, (0, 0), sigma), np.float32)
