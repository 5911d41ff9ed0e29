"""What the rest of the code may know about a network."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Architecture:
    """All that is particular to one network, for building, training and running it."""

    name: str
    layers: Mapping[str, Any] | str
    """An ultralytics model description, or the name of one of its YAML files."""
    stride: int
    """Input sides must be multiples of this."""
    crop: int
    """The side of a training crop. A network that sees farther needs larger ones."""
    batch: int
    learning_rate: float
    takes_golden: bool = False
    """Whether the difference from an aligned golden board is an input beside the picture."""
    adapt: Callable[[Any], None] | None = None
    """Changes a newly built network in ways that `layers` cannot express."""
    starter: Path | None = None
    """The model folder that training starts from by default. Without one, weights are random."""
