"""Labelled boards, as every reader returns them and every trainer takes them."""

from dataclasses import dataclass
from pathlib import Path
from types import EllipsisType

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


@dataclass(frozen=True, eq=False, init=False)
class Sample:
    """One labelled image. It holds no pixels, so a large data set stays small in memory."""

    image: Path
    boxes: Boxes
    golden: Path | None
    """A known good board of the same product."""
    group: str
    """The board design, where the source tells it."""
    scale: float | None
    """This product's working scale, where it differs from the model's."""
    annotated_classes: frozenset[str] | None
    """The classes that the labeller looked for. None means all of them."""
    false_calls: Boxes
    """Places that a model flagged and a person cleared."""

    def __init__(
        self,
        image: Path,
        boxes: Boxes,
        golden: Path | None = None,
        group: str = "",
        scale: float | None = None,
        annotated_classes: frozenset[str] | None = None,
        false_calls: Boxes | None = None,
        *,
        covered: frozenset[str] | EllipsisType | None = ...,
    ) -> None:
        """`covered` is the first release's name for `annotated_classes`.

        Where both are given it wins, because `dataclasses.replace(sample, covered=...)` also
        passes the sample's old `annotated_classes`.
        """
        vars(self).update(
            image=image,
            boxes=boxes,
            golden=golden,
            group=group,
            scale=scale,
            annotated_classes=annotated_classes if covered is ... else covered,
            false_calls=Boxes.of() if false_calls is None else false_calls,
        )

    @property
    def covered(self) -> frozenset[str] | None:
        """The first release's name for `annotated_classes`."""
        return self.annotated_classes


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
