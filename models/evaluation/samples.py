"""Scoring a model on labelled boards, by the same path that inspects them on the line."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from boards.boxes import Boxes
from boards.errors import DataError
from boards.samples import Sample
from models.evaluation.counts import Counts
from models.evaluation.metrics import BoardDetections
from models.inspector import RESERVED_LABELS, Inspection, Inspector
from models.recipe import Recipe, recipes_for_samples

FLOOR = 0.01
"""mAP counts detections down to this score."""


def inspect_samples(
    inspector: Inspector,
    samples: Iterable[Sample],
    scale: float | None = None,
    recipe: Recipe | None = None,
) -> Iterator[tuple[Sample, Inspection]]:
    """Inspect each sample by `recipe`, or else with its own golden board or reference."""
    recipe_for = recipes_for_samples(recipe, scale)
    for sample in samples:
        try:
            own = replace(recipe_for(sample), floor=FLOOR)
        except DataError as error:
            yield sample, Inspection("error", reason=str(error))
            continue
        # Callers keep every result, and the maps of a large set would fill the memory.
        yield sample, replace(inspector.inspect_file(sample.image, own), comparison=None)


def outcome_of(sample: Sample, inspection: Inspection) -> BoardDetections:
    """The defects of a board that could not be inspected count as missed."""
    found = Boxes.join([inspection.defects, inspection.near_misses])
    judged = [
        label not in RESERVED_LABELS
        and (sample.annotated_classes is None or label in sample.annotated_classes)
        for label in found.labels
    ]
    return BoardDetections(found[judged], sample.boxes)


def count_samples(
    inspector: Inspector, samples: Iterable[Sample], scale: float | None = None
) -> Counts:
    """Inspect the samples, and keep only what may leave a site."""
    return Counts.of(outcome_of(*pair) for pair in inspect_samples(inspector, samples, scale))
