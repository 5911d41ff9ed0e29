"""Labelled boards to the classifier's examples, seen as the line sees them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from boards.boxes import Boxes, intersections
from boards.errors import DataError
from boards.samples import Sample
from models.blas import one_blas_thread
from models.classifier import Examples, FeatureExtractor, Scene
from models.frame import Frame
from models.inspector import RESERVED_LABELS, Recipe
from models.recipe import recipes_for_samples
from models.reference.calibration import limit

ScaleFor = Callable[[tuple[int, int]], float]
"""The working scale for a picture's size, such as `Manifest.scale_for`."""


def examples_on(
    frame: Frame, faults: Boxes, recipe: Recipe, scale_for: ScaleFor, extractor: FeatureExtractor
) -> Examples:
    """One for each of a board's named faults. Raises `DataError` if the line would refuse it."""
    faults = faults[[label not in RESERVED_LABELS for label in faults.labels]]
    if not len(faults):
        return Examples.join([])
    with one_blas_thread():
        scale = recipe.scale or scale_for(frame.size_wh)
        board = recipe.locate(frame, scale)
        if board and (reference := recipe.reference):
            compared = reference.compare(frame.at(board.scale), board.pose, recipe.ignore)
            calls = compared.places(limit(recipe.false_rejects))
            calls = calls[calls.confidence >= reference.threshold(recipe.false_rejects)]
            faults = _as_called(faults, calls.clipped(frame.size_wh))
        return Examples(extractor.of_examples(Scene.of(frame, board, scale), faults), faults.labels)


def _as_called(faults: Boxes, calls: Boxes) -> Boxes:
    """Each fault with the box of the line's own call on it, since that is what will be named.

    A fault keeps its own box if it has no call to itself.
    """
    shared = intersections(faults.xyxy, calls.xyxy)
    shared *= (shared > 0).sum(axis=0) == 1
    xyxy = [
        calls.xyxy[row.argmax()] if row.any() else own
        for row, own in zip(shared, faults.xyxy, strict=True)
    ]
    return replace(faults, xyxy=np.array(xyxy))


def examples_of(
    samples: Iterable[Sample],
    scale_for: ScaleFor,
    extractor: FeatureExtractor,
    recipe: Recipe | None = None,
    problems: list[str] | None = None,
) -> Iterator[Examples]:
    """Each faulty sample's, by `recipe` or else with its own golden board or reference.

    A board that cannot be used is left out, and `problems` gets the reason.
    """
    recipe_for = recipes_for_samples(recipe)
    for sample in samples:
        if not len(sample.boxes):
            continue
        try:
            own = recipe_for(sample)
            frame = Frame.of_file(sample.image, own.file_bits)
            yield examples_on(frame, sample.boxes, own, scale_for, extractor)
        except DataError as error:
            if problems is not None:
                cause = str(error).removeprefix(f"{sample.image}: ")
                problems.append(f"{sample.image} is left out: {cause}")
