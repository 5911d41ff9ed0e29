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

from models.reference.envelope import FINE_PLANES

DEFAULT_FALSE_REJECTS = 0.05
FALSE_REJECTS_RANGE = (0.001, 0.3)


@dataclass(frozen=True)
class _Prior:
    floor: float
    """The centre is never lower, or boards that are nearly identical would fail on a speck."""
    alone: float
    """The centre where one board is all there is."""
    spread: float
    boards: int = 16
    """A spread measured on few boards is itself noisy, so `spread` counts as this many more."""


_PRIORS = {
    "lightness": _Prior(0.5, 1.2, 0.85),
    "colour": _Prior(0.6, 1.8, 0.35),
    "bright_line": _Prior(0.3, 2.5, 0.5),
    "dark_line": _Prior(0.3, 2.3, 0.4),
    "shade": _Prior(1.0, 5, 0.8),
    "texture": _Prior(1.2, 2.3, 0.07),
    "structure": _Prior(0.28, 0.46, 0.075, boards=48),
}
_INDEPENDENT_MEASURES = 2
"""The measures mostly fail the same boards, so the share is split as if there were two."""
_MARKED, _HEAVILY_MARKED, _MARKED_MARGIN = 0.88, 1.15, 5
"""Where the usual good board scores this much on fine detail, dirt and stray marks are normal for
the product. They have no usual size, so all measures but structure get up to this many spreads."""
_MOST_MARGIN = np.log(2)
"""A measure with a wide spread would otherwise go blind."""


@dataclass(frozen=True)
class Calibration:
    """For each measure, the centre and spread of the logarithm of a good board's worst score."""

    centres: Mapping[str, float]
    spreads: Mapping[str, float]
    boards: int

    @classmethod
    def of(cls, left_out: Mapping[str, Sequence[float]]) -> "Calibration":
        """From each measure's leave-one-out scores, of which a single board has none."""
        boards = max(1, *map(len, left_out.values()))
        logs = {name: np.log(np.maximum(own or [0], 0.01)) for name, own in left_out.items()}
        marks = np.exp(np.mean([np.median(logs[name]) for name in FINE_PLANES]))
        extra = np.interp(marks, (_MARKED, _HEAVILY_MARKED), (0, _MARKED_MARGIN))
        centres, spreads = {}, {}
        for name, own in logs.items():
            prior, median = _PRIORS[name], np.median(own)
            measured = 1.4826 * np.median(np.abs(own - median))
            weights = boards - 1, prior.boards
            spread = np.sqrt(np.average([measured**2, prior.spread**2], weights=weights))
            least = np.log(prior.floor) + np.log(prior.alone / prior.floor) / boards
            margin = 0 if name == "structure" else min(extra * spread, _MOST_MARGIN)
            centres[name], spreads[name] = float(max(median + margin, least)), float(spread)
        return cls(centres, spreads, boards)

    def standardised(self, name: str, scores: Any) -> NDArray[np.float32]:
        """How many spreads each score lies above a typical good board's worst."""
        logs = np.log(np.maximum(scores, 1e-6))
        return np.asarray((logs - self.centres[name]) / self.spreads[name], np.float32)

    def limit(self, false_rejects: float) -> float:
        """The standardised score that this share of good boards is expected to exceed."""
        from scipy.special import stdtrit  # slow to import, and only a reference needs it

        share = 1 - false_rejects / _INDEPENDENT_MEASURES
        return float(stdtrit(self.boards + _Prior.boards, share))


def confidence(standardised: Any) -> Any:
    """A standardised score from 0 to 1, as a detector's are. It keeps their order."""
    return 0.5 + np.arctan((standardised - 2.5) / 1.5) / np.pi


def standardised_of(share: float) -> float:
    """The inverse of `confidence`."""
    return float(2.5 + 1.5 * np.tan((share - 0.5) * np.pi))
