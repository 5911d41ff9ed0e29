"""What `fedaoi train` starts from, given the labels and what the user asked for."""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boards.samples import Sample
from fedaoi.backbone import fetch_for
from models.networks.architectures import DEFAULT, architecture_named
from models.networks.starting_point import StartingPoint, random_start
from models.training.sizing import DefectSizes, choose_architecture, choose_framing, choose_scale

AUTO = "auto"


def suited_start(
    given: StartingPoint | None,
    architecture: str | None,
    classes: Sequence[str],
    samples: Sequence[Sample],
    scale: float | None,
    seed: int,
) -> StartingPoint:
    """The model to start from, with the classes, framing and scale that suit the data.

    Reasons and doubts go to standard error.
    """
    sizes = DefectSizes.of(np.vstack([sample.boxes.sizes_wh for sample in samples]))
    best, reason = choose_architecture(sizes, fixed_classes=True)
    if architecture == AUTO:
        print(f"Chose {best}: {reason}.", file=sys.stderr)
        architecture, given = best, given if best == DEFAULT else None
    entry = architecture_named(given.architecture if given else architecture or DEFAULT)
    fetch_for(entry.name)
    if given:
        start = given.with_classes(classes)
    else:
        start = replace(
            random_start(entry.name, classes, seed), framing=choose_framing(entry, sizes)
        )
    if start.framing.is_two_pass and not sizes.fit_one_level:
        print(
            f"warning: {sizes}, but this model is made for small ones of one size. "
            f"--arch {AUTO} would train {best}, which suits them",
            file=sys.stderr,
        )
    if scale:
        return replace(start, scale=scale, framing=start.framing.at_fixed_scale())
    if start.framing.longest_side or (given and not start.framing.is_two_pass):
        return start
    return replace(start, scale=choose_scale(start.framing, sizes, samples))
