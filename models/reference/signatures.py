"""A second look at places under the limit, for faults that the classifier knows.

A known fault's signature is the mean of its features. Whitened by what the good boards show at
their own most unusual places, it is a matched filter for that fault on this product. A place's
score is its unusualness plus the filter's answer, with a Student t limit from the good boards.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from boards.boxes import Boxes, Floats
from models.classifier import FEATURES, VARIANTS, Classifier, Scene
from models.classifier.features import UNIT, Vectors
from models.reference.calibration import confidence, limit, unusualness

PLACES = 3
"""So many of a board's most unusual places get the second look."""
_LEAST_BOARDS = 8
_WEIGHT = 6
"""The unusualness that a typical example of a known fault is worth. With more, the dust on good
boards fails far more of them than was asked for."""
_FAULT_SCATTER, _RIDGE = 0.3, 0.003
_SHARE = 0.2
"""Of the false rejects. The first look keeps its limit, so that learning a name passes no board
that failed before. This share therefore comes on top of the rate that was asked for."""


@dataclass(frozen=True, eq=False)
class UsualPlaces:
    """The most unusual places of good boards, each board as the others see it."""

    vectors: Vectors
    """(N, FEATURES)."""
    confidence: Floats
    owners: Any
    """(N,) the good board that each is on."""

    @classmethod
    def none(cls) -> "UsualPlaces":
        """No places, for a reference that gives no second look."""
        return cls(np.zeros((0, FEATURES), np.int16), np.zeros(0, "f"), np.zeros(0, np.int16))


class Signatures:
    """One classifier's faults, as filters for one product."""

    def __init__(self, usual: UsualPlaces, classifier: Classifier) -> None:
        sums, self._extractor = classifier.sums, classifier.extractor
        self._means = sums.means[_known(classifier)] / UNIT
        covariance = sums.scatter() / (sums.counts.sum() * VARIANTS * UNIT**2)
        self._inverse = np.linalg.inv(_FAULT_SCATTER * covariance + _RIDGE * np.eye(FEATURES))
        self._filters = self._fitted(usual.vectors)
        worst = [
            _scores(self._fitted(usual.vectors[~own]), usual.vectors[own], usual.confidence[own])
            for own in (usual.owners == board for board in np.unique(usual.owners))
        ]
        self._worst = np.array([scores.max() for scores in worst])

    def rescored(self, scene: Scene, places: Boxes) -> Boxes:
        """The places, with confidences on the scale of the reference's threshold."""
        from scipy.special import stdtr

        scores = _scores(self._filters, self._extractor.of_calls(scene, places), places.confidence)
        boards = len(self._worst)
        spread = max(self._worst.std(ddof=1), 1) * np.sqrt(1 + 1 / boards)
        rarity = stdtr(boards - 1, (self._worst.mean() - scores) / spread) / _SHARE
        return Boxes.of(places.xyxy, places.labels, confidence(limit(rarity.clip(1e-9, 0.99))))

    def _fitted(self, usual: Vectors) -> tuple[Floats, Floats]:
        """The usual mean, and filters (FEATURES, faults) that answer 0 to it and 1 to a fault's."""
        centre = usual.mean(axis=0) / UNIT
        around, apart = usual / UNIT - centre, self._means - centre
        # Woodbury's identity, as the places are far fewer than the features.
        mapped = around @ self._inverse
        inner = len(usual) * np.eye(len(usual)) + mapped @ around.T
        filters = self._inverse @ apart.T - mapped.T @ np.linalg.solve(inner, mapped @ apart.T)
        return centre, filters / np.maximum((apart * filters.T).sum(axis=1), 1e-9)


@lru_cache(maxsize=8)
def signatures_for(usual: UsualPlaces, classifier: Classifier | None) -> Signatures | None:
    """The filters, fitted once. None with no known fault, or too few good boards for a limit."""
    if classifier and _known(classifier).any() and len(set(usual.owners)) >= _LEAST_BOARDS:
        return Signatures(usual, classifier)
    return None


def _known(classifier: Classifier) -> Any:
    """Which classes are in use, and were mostly seen beside a golden board, as places here are."""
    sums = classifier.sums
    return np.isin(sums.names, classifier.head.names) & (sums.seen_alone <= 0.5)


def _scores(fitted: tuple[Floats, Floats], vectors: Vectors, confidences: Floats) -> Floats:
    centre, filters = fitted
    answers = ((vectors / UNIT - centre) @ filters).max(axis=1)
    return np.asarray(unusualness(confidences) + _WEIGHT * answers)
