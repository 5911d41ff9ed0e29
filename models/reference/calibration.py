"""From distances to a verdict's threshold, by the good boards alone.

Each good board is scored against the others. For each measure, the logarithms of the boards' worst
scores give a mean and a standard deviation, and so a Student t prediction limit. The accepted
share of false rejects is divided among the measures (a weighted Bonferroni correction).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from models.reference.comparison import STRUCTURE, Distances
from models.reference.planes import PLANES, CellMap

DEFAULT_FALSE_REJECTS = 0.05
FALSE_REJECTS_RANGE = (0.001, 0.3)


_FEATURE_SHARE = 0.6
"""Of the false rejects. The pixel measures share the rest evenly."""
_PIXEL_DOUBT, _FEATURE_DOUBT, _MOST_FEATURE_DOUBT = 0.17, 0.05, 0.133
"""Added to a spread in quadrature, since scores have a longer tail than the good boards show. That
of the features grows with the copies among them, which leave more of the product unseen."""
_ALLOWANCES = 0.5, 8
"""A board whose pixels differ more everywhere, as in other light, must differ more at a fault,
within these factors. Features get no allowance, so a large fault cannot excuse itself."""
_WINSORISED = 2.5
_LEAST_FREEDOM = 7
"""With fewer boards the true limit would pass nearly anything, so more good boards fail instead."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """For each measure, what is usual for a good board."""

    levels: Mapping[str, float]
    """`Distances.level`. A measure that is not listed gets no allowance."""
    centres: Mapping[str, float]
    spreads: Mapping[str, float]
    """Centre and spread are those of the logarithm of a good board's worst score."""
    boards: int
    tolerances: Mapping[str, CellMap] = field(default_factory=dict)
    """Over 1 where a person has confirmed that a board may look as unusual as it does."""

    @classmethod
    def of(
        cls,
        boards: Sequence[Distances],
        copies: float = 1,
        suspects: Sequence[Distances] = (),
        robust: bool = False,
    ) -> "Calibration":
        """Learn what is usual.

        From good boards that were each compared with others. `robust` resists bad ones.

        `copies` is the mean size of a set of near copies among them. `suspects` may be bad,
        or the good boards' own long tail, so they count as just at the end of what is usual.
        """
        levels = {
            name: max(float(np.median([board.level(name) for board in boards])), _least(name) / 10)
            for name in boards[0].maps
        }
        scores = [cls(levels, {}, {}, 0).scores(board) for board in (*boards, *suspects)]
        feature_doubt = min(_FEATURE_DOUBT * copies, _MOST_FEATURE_DOUBT)
        centres, spreads = {}, {}
        for name in levels:
            logs = np.log([max(one[name].max(), _least(name)) for one in scores])
            doubt = feature_doubt if name == STRUCTURE else _PIXEL_DOUBT
            centre, spread = _centre_and_spread(logs[: len(boards)], doubt, robust)
            logs[len(boards) :] = logs[len(boards) :].clip(max=centre + _WINSORISED * spread)
            centres[name], spreads[name] = _centre_and_spread(logs, doubt, robust)
        return cls(levels, centres, spreads, len(scores))

    def tolerating(self, boards: Sequence[Distances]) -> "Calibration":
        """A copy with room wherever one of these boards scores above a usual board's worst."""
        tolerances: dict[str, CellMap] = {}
        for scores in map(self.scores, boards):
            for name, cells in scores.items():
                nearby = cv2.dilate(cells / np.exp(self.centres[name]), np.ones((3, 3), np.uint8))
                tolerances[name] = np.maximum(tolerances.get(name, 1), nearby, dtype=np.float32)
        # The scores were those that the earlier room left over.
        more = {name: room * self.tolerances.get(name, 1) for name, room in tolerances.items()}
        return replace(self, tolerances={**self.tolerances, **more})

    def scores(self, board: Distances) -> dict[str, CellMap]:
        """Each measure's distances, less what the board and the place are allowed."""
        scores = {}
        for name, cells in board.maps.items():
            allowed = name in PLANES and name in self.levels
            allowance = (
                np.clip(board.level(name) / self.levels[name], *_ALLOWANCES) if allowed else 1
            )
            factor = np.float32(1 / allowance) / self.tolerances.get(name, 1)
            scores[name] = cells * board.seen * factor
        return scores

    def standardised(self, name: str, scores: Any) -> Any:
        """Scores on the scale of `limit`, which is the same for all measures and products."""
        spreads = (np.log(np.maximum(scores, 1e-6)) - self.centres[name]) / self.spreads[name]
        return _mapped(spreads, *_limits(self.boards, name))

    def score_at(self, name: str, standardised: float) -> float:
        """The inverse of `standardised`."""
        spreads = _mapped(standardised, *_limits(self.boards, name)[::-1])
        return float(np.exp(self.centres[name] + spreads * self.spreads[name]))

    def worst(self, board: Distances) -> float:
        """The standardised score of the board's most unusual place."""
        return max(self.peaks(self.scores(board)).values())

    def peaks(self, scores: Mapping[str, CellMap]) -> dict[str, float]:
        """For each measure, the standardised score of the most unusual place in its `scores`."""
        return {name: float(self.standardised(name, cells.max())) for name, cells in scores.items()}


def limit(false_rejects: Any) -> Any:
    """The standardised score that this share of good boards is expected to exceed."""
    from scipy.special import ndtri  # slow to import, and only a reference needs it

    return -ndtri(false_rejects)


def confidence(standardised: Any) -> Any:
    """A standardised score from 0 to 1, as a detector's are. It keeps their order."""
    return 0.5 + np.arctan((standardised - 2.5) / 1.5) / np.pi


def unusualness(confidences: Any) -> Any:
    """The standardised scores that `confidence` gives these for."""
    return 2.5 + 1.5 * np.tan((confidences - 0.5) * np.pi)


def _least(name: str) -> float:
    """A smaller distance tells nothing of the board, however alike the good ones are.

    Saving a picture as a JPEG moves its features so far, and rounding its pixels.
    """
    return 0.1 if name == STRUCTURE else 1


def _centre_and_spread(logs: Any, doubt: float, robust: bool) -> tuple[float, float]:
    centre = np.median(logs) if robust else logs.mean()
    measured = 1.4826 * np.median(np.abs(logs - centre)) if robust else logs.std(ddof=1)
    return float(centre), float(np.hypot(measured, doubt))


def _mapped(values: Any, steps: Any, results: Any) -> Any:
    """Interpolated between the steps, and with a slope of one beyond them."""
    return np.interp(values, steps, results) + values - np.clip(values, steps[0], steps[-1])


@lru_cache(maxsize=64)
def _limits(boards: int, name: str) -> tuple[Any, Any]:
    """For a range of false rejects: a measure's limit in spreads, and the standardised limit."""
    from scipy.special import stdtrit

    share = _FEATURE_SHARE if name == STRUCTURE else (1 - _FEATURE_SHARE) / len(PLANES)
    rates = np.geomspace(0.5, FALSE_REJECTS_RANGE[0], 40)
    spreads = -stdtrit(max(boards - 1, _LEAST_FREEDOM), share * rates) * np.sqrt(1 + 1 / boards)
    return spreads, limit(rates)
