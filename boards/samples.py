"""Labelled boards, as every reader returns them and every trainer takes them."""

from dataclasses import dataclass, field
from pathlib import Path

from boards.boxes import Boxes

STARTER_CLASSES = (
    "missing_hole",
    "mouse_bite",
    "open_circuit",
    "short",
    "spur",
    "spurious_copper",
    "pin_hole",
)


@dataclass(frozen=True, eq=False)
class Sample:
    """One labelled image. It holds no pixels, so a large data set stays small in memory."""

    image: Path
    boxes: Boxes
    golden: Path | None = None
    """A known good board of the same product."""
    group: str = ""
    """The board design, where the source tells it."""
    scale: float | None = None
    """This product's working scale, where it differs from the model's."""
    annotated_classes: frozenset[str] | None = None
    """The classes that the labeller looked for. None means all of them."""
    false_calls: Boxes = field(default_factory=Boxes.of)
    """Places that a model flagged and a person cleared."""


@dataclass(frozen=True, eq=False)
class Dataset:
    samples: tuple[Sample, ...]
    classes: tuple[str, ...]
    problems: tuple[str, ...] = ()
    """What was mended or could not be used, each naming its file and cause."""
    summary: str = ""
    """One line on what was read, and how much was not used."""
    other_splits: int = 0
    """How many labelled images were passed over, because they are in another split."""
