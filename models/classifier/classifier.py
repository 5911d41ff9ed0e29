"""Names a call after the known fault that it resembles, if it resembles one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, Floats
from models.classifier import discriminant
from models.classifier.crops import Scene
from models.classifier.features import FeatureExtractor, Vectors
from models.classifier.storage import read_sums
from models.classifier.sums import Sums
from models.folder import BACKBONE_ONNX, CLASSIFIER_ONNX, ModelFolder
from models.runtimes import open_session

_EXAMPLES, _LEAST_RESEMBLANCE = (20, 160), (0.54, 0.44)
"""A call gets a name from this resemblance. It falls as the examples grow, because the more faults
a classifier has met, the less likely the next one is of a new kind."""
_OVERRULES, _LEAD = 0.61, 0.1
"""A name from the detector, which has learnt from far more, is replaced only from this resemblance,
and with this lead over the call's resemblance to the detector's own name."""
_FADING_EDGE = 0.075
"""The share of its size that a named box gains on each side, where a fault fades into the board."""
MOST_NAMED = 100
"""Of one board's calls, the strongest. It bounds the time that a ruined board takes."""


@dataclass(frozen=True, eq=False)
class Naming:
    """How much each of some calls resembles each known fault."""

    names: tuple[str, ...]
    resemblance: Floats
    """(calls, names), from 0 to 1."""
    least: float = 1
    """The resemblance from which a call gets a name."""

    def best(self, floor: float | Floats = 0) -> list[str | None]:
        """Each call's name, or None if its resemblance is under `least` or under `floor`."""
        if not self.names:
            return [None] * len(self.resemblance)
        reached = self.resemblance.max(axis=1) >= np.maximum(self.least, floor)
        columns = self.resemblance.argmax(axis=1)
        return [self.names[i] if is_so else None for i, is_so in zip(columns, reached, strict=True)]

    def to(self, names: Sequence[str]) -> Floats:
        """Each call's resemblance to the name that is given for it, or 0 if that is not known."""
        is_given = np.array(names, object)[:, None] == np.array(self.names, object)
        return np.asarray((self.resemblance * is_given).sum(axis=1))

    def ranked(self, call: int) -> list[str]:
        """All names, the likeliest for this call first."""
        return [self.names[i] for i in np.argsort(-self.resemblance[call], kind="stable")]


class Head:
    """Runs the graph that `discriminant.to_onnx` has made from `sums`.

    A class that is not among `names` keeps calls from the others, but gives none its own.
    """

    def __init__(self, graph: bytes, sums: Sums, names: Collection[str] | None = None) -> None:
        self._session = open_session(graph, 1)
        self._given = [i for i, name in enumerate(sums.names) if names is None or name in names]
        self.names = tuple(sums.names[i] for i in self._given)
        self.seen_alone = sums.seen_alone[self._given]
        self.least = float(
            np.interp(np.log(sums.counts.sum()), np.log(_EXAMPLES), _LEAST_RESEMBLANCE)
        )

    @classmethod
    def of(cls, sums: Sums) -> "Head":
        """Fit a head to the sums, which must have an example."""
        return cls(discriminant.to_onnx(sums), sums)

    def __call__(self, vectors: Vectors) -> Naming:
        """For vectors (N, FEATURES)."""
        if not len(vectors):
            return Naming(self.names, np.zeros((0, len(self.names)), np.float32))
        (resemblance,) = self._session.run(None, {"features": vectors.astype(np.float32)})
        # A fault looks quite different with and without a golden board, so one way says nothing
        # of a class that was only ever seen the other way.
        is_comparable = self.seen_alone != 1 - vectors[:, -1:]
        return Naming(self.names, resemblance[:, self._given] * is_comparable, self.least)


@dataclass(frozen=True, eq=False)
class Classifier:
    """The backbone's features, and a head that was learnt from sums of them."""

    extractor: FeatureExtractor
    head: Head
    sums: Sums

    @classmethod
    def of(cls, sums: Sums, extractor: FeatureExtractor) -> "Classifier":
        """Fit a classifier to the sums, which must have an example."""
        return cls(extractor, Head.of(sums), sums)

    @classmethod
    def open(cls, folder: ModelFolder, threads: int | None = None) -> "Classifier | None":
        """A model's classifier, if it has one."""
        if not folder.manifest.examples:
            return None
        extractor = FeatureExtractor((folder.path / BACKBONE_ONNX).read_bytes(), threads)
        sums = read_sums(folder)
        return cls(extractor, Head((folder.path / CLASSIFIER_ONNX).read_bytes(), sums), sums)

    def naming(self, scene: Scene, calls: Boxes) -> Naming:
        """How much each call resembles each name. The boxes are in full-size pixels."""
        views = [(scene, calls)]
        if scene.golden is not None and self.head.seen_alone.any():
            views.append((replace(scene, golden=None), scene.changed_parts(calls)))
        each = [self.head(self.extractor.of_calls(*view)).resemblance for view in views]
        return Naming(self.head.names, np.max(each, axis=0), self.head.least)

    def named(
        self, scene: Scene, calls: Boxes, wanted: NDArray[np.bool_], nameless: Sequence[str]
    ) -> Boxes:
        """The same calls, with names for the `wanted` ones. The `nameless` labels are no class.

        A call that gets a name also gets the box of the change that was named.
        """
        order = np.argsort(-calls.confidence, kind="stable")
        strongest = order[wanted[order]][:MOST_NAMED]
        naming, own = self.naming(scene, calls[strongest]), calls[strongest].labels
        overruling = np.maximum(_OVERRULES, naming.to(own) + _LEAD)
        names = naming.best(np.where(np.isin(own, nameless), 0, overruling))
        labels, xyxy = list(calls.labels), calls.xyxy.copy()
        for i, name in zip(strongest, names, strict=True):
            if name and name != labels[i]:
                labels[i], xyxy[i] = name, scene.changed_parts(calls[[i]], _FADING_EDGE).xyxy[0]
        return replace(calls, labels=tuple(labels), xyxy=xyxy)
