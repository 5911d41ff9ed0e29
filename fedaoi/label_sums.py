"""The classifier's sums that go with a detector's weights."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from boards.class_names import ClassMatcher
from boards.samples import Sample
from export.classifier import backbone_graph
from fedaoi.backbone import find_or_fetch
from models.classifier import Examples, FeatureExtractor, Sums
from models.classifier.storage import read_sums
from models.errors import ModelError
from models.examples import examples_of
from models.folder import ModelFolder
from models.framing import Framing

log = logging.getLogger(__name__)

ENOUGH_EXAMPLES = 300
"""Of one class. It bounds the time that a large set takes."""


def inherited_sums(source: Path | None, class_map: Mapping[str, str] | None = None) -> Sums:
    """The classifier's sums of the model that a new one is made from, if it has any."""
    sums = read_sums(ModelFolder.open(source)) if source and source.is_dir() else Sums.of()
    if not sums.names:
        return sums
    find_or_fetch()  # Exporting a classifier needs the backbone.
    matcher = ClassMatcher(sums.names, class_map)
    new_names = {name: matcher.match(name) for name in sums.names}
    if removed := [name for name, new in new_names.items() if not new]:
        raise ModelError(
            f"{source}: {removed[0]} cannot be removed, as the classifier's sums hold its examples "
            "together with the others. Train without it"
        )
    return sums.renamed(new_names)


def sums_of_labels(samples: Sequence[Sample], framing: Framing, scale: float) -> Sums:
    """A classifier's sums over the labels, with which a class-agnostic detector names calls."""
    problems: list[str] = []
    extractor = FeatureExtractor(backbone_graph(), 1)
    parts = examples_of(
        _enough_of(samples), lambda size: framing.scale_for(size, scale), extractor, None, problems
    )
    sums = Sums.of(Examples.join(parts))
    for problem in problems:
        log.warning("in learning names, %s", problem)
    return sums


def _enough_of(samples: Sequence[Sample]) -> Iterator[Sample]:
    """Boards at random, as long as each has a class that is short of examples."""
    taken: Counter[str] = Counter()
    for index in np.random.default_rng(0).permutation(len(samples)):
        labels = samples[index].boxes.labels
        if any(taken[label] < ENOUGH_EXAMPLES for label in labels):
            taken.update(labels)
            yield samples[index]
