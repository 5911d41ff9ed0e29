"""An estimate of the false rejects and escapes that other sensitivities would have given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boards.boxes import Boxes
from models.evaluation.bounds import Rate, percent
from models.evaluation.qualification import BoardResult, Qualification
from models.inspector import RESERVED_LABELS, UNKNOWN, Recipe

FALSE_REJECT_SETTINGS = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_CLASS_THRESHOLDS = (0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)


@dataclass(frozen=True)
class OperatingPoint:
    """The mistakes at one threshold. `setting` is what the user would set to get it."""

    false_rejects: Rate
    escapes: Rate
    setting: str = ""

    @classmethod
    def at(
        cls, threshold: float, good: Sequence[float], defective: Sequence[float], setting: str = ""
    ) -> "OperatingPoint":
        """Count the mistakes, given the highest threshold that stops each board."""
        return cls(
            Rate(sum(score >= threshold for score in good), len(good)),
            Rate(sum(score < threshold for score in defective), len(defective)),
            setting,
        )


@dataclass(frozen=True)
class TradeOff:
    """Points run from the least to the most sensitive."""

    control: str
    """The name of what is varied."""
    curve: list[OperatingPoint]
    settings: list[OperatingPoint]


def board_trade_off(qualification: Qualification, recipe: Recipe) -> TradeOff:
    """With a reference, vary the threshold of `unknown`; without, one threshold for all classes.

    Nothing is inspected again: the defects and near misses of each board carry their scores.
    """
    reference = recipe.reference
    good = [_stopped_up_to(one, reference is not None) for one in qualification.good]
    readable = (one for one in qualification.defective if one.readable)
    defective = [_stopped_up_to(one, reference is not None) for one in readable]

    def at(threshold: float, setting: str = "") -> OperatingPoint:
        return OperatingPoint.at(float(threshold), good, defective, setting)

    scores = np.unique([*good, *defective, math.inf])
    curve = [at(score) for score in scores[scores > 0][::-1]]
    if reference is None:
        return TradeOff(
            "One threshold for all classes", curve, [at(t, f"{t:g}") for t in _CLASS_THRESHOLDS]
        )
    shares = sorted({*FALSE_REJECT_SETTINGS, recipe.false_rejects})
    settings = [at(reference.threshold(share), percent(share)) for share in shares]
    return TradeOff("Expected false rejects", curve, settings)


def _stopped_up_to(result: BoardResult, vary_unknown: bool) -> float:
    """The highest threshold that stops a board: infinite if something else stops it anyway."""

    def varies(label: str) -> bool:
        return label == UNKNOWN if vary_unknown else label not in RESERVED_LABELS

    inspection = result.inspection
    calls = Boxes.join([inspection.defects, inspection.near_misses])
    varied = list(map(varies, inspection.found_as or calls.labels))
    if inspection.verdict == "error" or not all(varied[: len(inspection.defects)]):
        return math.inf
    return float(calls[varied].confidence.max(initial=0))
