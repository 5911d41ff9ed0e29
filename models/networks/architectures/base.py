"""What the rest of the code may know about a network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

UNNAMED = "(unnamed)"
"""The label of a class-agnostic head's call, until the classifier names it."""


@dataclass(frozen=True)
class Architecture:
    """All that is particular to one network, for building, training and running it."""

    name: str
    layers: Mapping[str, Any] | str | None
    """An ultralytics model description, the name of one of its YAML files, or None if the weights
    hold it."""
    stride: int
    """Input sides must be multiples of this."""
    crop: int
    """The side of a training crop for two passes. For one, it follows from the labels."""
    batch: int
    learning_rate: float
    multi_level: bool = True
    """Whether it has coarser levels for large defects, and so can work in one pass."""
    takes_golden: bool = False
    """Whether the difference from an aligned golden board is an input beside the picture."""
    pretrained: bool = False
    """Whether building it needs the backbone's weights. They are no part of its own."""
    class_agnostic: bool = False
    """Whether its head has one row, for any defect, and leaves naming to the classifier."""
    adapt: Callable[[Any], None] | None = None
    """Changes a newly built network in ways that `layers` cannot express."""
    starter: Path | None = None
    """The model folder that training starts from by default. Without one, weights are random."""

    def head_classes(self, classes: Sequence[str]) -> tuple[str, ...]:
        """The label of each row of the head, in a model that can name `classes`."""
        return (UNNAMED,) if self.class_agnostic else tuple(classes)

    def head_rows(self, classes: Sequence[str]) -> dict[str, int]:
        """The row of the head that finds each of `classes`."""
        return {name: 0 if self.class_agnostic else row for row, name in enumerate(classes)}
