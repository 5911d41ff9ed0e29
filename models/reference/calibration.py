"""From scores to a verdict's threshold, by the good boards alone.

Each good board is scored against the others. The logarithms of those scores are taken as normal,
with an outlier-resistant centre and spread, and a new board is measured in those spreads. The
threshold is the Student t prediction limit for the accepted share of false rejects.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

DEFAULT_FALSE_REJECTS = 0.05
FALSE_REJECTS_RANGE = (0.001, 0.3)


@dataclass(frozen=True)
class _Prior:
    floor: float
    """The centre is never lower, or boards that are nearly identical would fail on a speck."""
    alone: float
    """The centre where one board is all there is."""
    spread: float


_PRIORS = {
    "lightness": _Prior(0.5, 1.5, 0.4),
    "colour": _Prior(0.5, 1.5, 0.4),
    "bright_line": _Prior(0.1, 0.4, 0.4),
    "dark_line": _Prior(0.1, 0.4, 0.4),
    "shade": _Prior(0.5, 5, 0.4),
    "texture": _Prior(0.8, 1.2, 0.15),
    "structure": _Prior(0.2, 0.4, 0.1),
}
_PRIOR_BOARDS = 4
_INDEPENDENT_MEASURES = 3


@dataclass(frozen=True)
class Calibration:
    centres: Mapping[str, float]
    spreads: Mapping[str, float]
    boards: int

    @classmethod
    def of(cls, left_out: Mapping[str, Sequence[float]]) -> "Calibration":
        centres, spreads, boards = {}, {}, 0
        for name, scores in left_out.items():
            prior, boards = _PRIORS[name], len(scores)
            if not boards:
                centres[name], spreads[name] = float(np.log(prior.alone)), prior.spread
                continue
            logs = np.log(np.maximum(scores, prior.floor))
            centres[name] = centre = float(np.median(logs))
            spread = 1.4826 * np.median(np.abs(logs - centre))
            variance = (boards - 1) * spread**2 + _PRIOR_BOARDS * prior.spread**2
            spreads[name] = float(np.sqrt(variance / (boards - 1 + _PRIOR_BOARDS)))
        return cls(centres, spreads, boards)

    def standardised(self, name: str, scores: Any) -> NDArray[np.float32]:
        """How many spreads each score lies above a typical good board's worst."""
        logs = np.log(np.maximum(scores, 1e-6))
        return np.asarray((logs - self.centres[name]) / self.spreads[name], np.float32)

    def limit(self, false_rejects: float) -> float:
        """The standardised score that this share of good boards is expected to exceed."""
        from scipy.special import stdtrit  # slow to import, and only a reference needs it

        share = 1 - false_rejects / _INDEPENDENT_MEASURES
        return float(stdtrit(self.boards + 2 * _PRIOR_BOARDS, share))


def confidence(standardised: Any) -> Any:
    """A standardised score from 0 to 1, as a detector's are. It keeps their order."""
    return 0.5 + np.arctan((standardised - 2.5) / 1.5) / np.pi


def standardised_of(share: float) -> float:
    """The inverse of `confidence`."""
    return float(2.5 + 1.5 * np.tan((share - 0.5) * np.pi))
