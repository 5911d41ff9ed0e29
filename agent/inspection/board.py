"""The record of one board: its verdict, and everything that made it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from boards.boxes import Boxes

SKIPPED: dict[str, Any] = {
    "verdict": "skipped",
    "defects": Boxes.of(),
    "near_misses": Boxes.of(),
    "places": (),
    "found_as": (),
}
"""The fields of a board that is crossed out. Whatever was found on it does not count."""


@dataclass(frozen=True, eq=False)
class Board:
    """One row of the boards table. Boxes are in the pixels of the stored, upright image."""

    uid: str
    """Unique everywhere, and known even when the board could not be stored."""
    time: float
    """Of the verdict, in seconds since 1970."""
    verdict: str
    """pass, fail or error. Or skipped, for a panel's board that is crossed out; or imported, for a
    labelled board that was never inspected here."""
    source: str = ""
    serial: str = ""
    product: str = ""
    reason: str = ""
    defects: Boxes = field(default_factory=Boxes.of)
    near_misses: Boxes = field(default_factory=Boxes.of)
    model: str = ""
    thresholds: Mapping[str, float] = field(default_factory=dict)
    golden: str | None = None
    scale: float | None = None
    to_frame: list[list[float]] | None = None
    """The (2, 3) affine transform from the golden board's pixels to this image's."""
    shadow: bool = False
    milliseconds: float = 0.0
    width: int = 0
    height: int = 0
    sampled: bool = False
    """A pass that chance picked for review, so that escapes can be measured."""
    priority: float | None = None
    """Its place in the label queue, highest first. None when it is not waiting."""
    id: int | None = None
    image: str | None = None
    image_hash: str | None = None
    revision: int = 0
    reference: str | None = None
    """The version of the product's reference that judged it."""
    recipe_version: int | None = None
    """The id of the change that gave the product its settings. 0 is before any recorded one."""
    lot: str = ""
    retest: bool = False
    """Its serial had a verdict before. This is known once it is stored."""
    frame_id: int | None = None
    """The camera's own number for the picture."""
    places: Sequence[Mapping[str, Any]] = ()
    """For each defect, its place in millimetres and the nearest part, where those are set up."""
    panel: str = ""
    """The serial of the panel that it is part of."""
    panel_uid: str | None = None
    position: int | None = None
    """On its panel, from 1."""
    view: str = ""
    recipe: str = ""
    """For a further view of a product, the name under which that view has its own settings."""
    part_of: str | None = None
    """Each view of a board has a row. The worst one holds the joined verdict, and alone is counted
    and reported. The others name its uid here, and have its time."""
    other_views: Sequence[Mapping[str, Any]] = ()
    """On the row with the joined verdict, the `as_view` of each of the others."""
    classifier: str = ""
    """The station's own classifier that named the calls. It is empty if only the model did."""
    found_as: Sequence[str] = ()
    """As `Inspection.found_as`, but empty if no call was given another name."""

    @property
    def judged_as(self) -> str:
        """The product, or the view of one, whose settings judged this picture."""
        return self.recipe or self.product

    @property
    def rejected(self) -> bool:
        """Whether the line should hold this board back. In shadow mode it never should."""
        return self.verdict != "pass" and not self.shadow

    def as_found(self) -> "Board":
        """With each call under the label whose threshold it was held to, before it was named."""
        if not self.found_as:
            return self
        labels, count = tuple(self.found_as), len(self.defects)
        defects = replace(self.defects, labels=labels[:count])
        near_misses = replace(self.near_misses, labels=labels[count:])
        return replace(self, defects=defects, near_misses=near_misses)

    def defects_on_golden(self) -> Boxes:
        """The defects where they lie on the product, however this board lay under the camera."""
        if self.to_frame is None:
            return self.defects
        return self.defects.warped(np.linalg.inv(np.array([*self.to_frame, [0, 0, 1]]))[:2])

    def described_defects(self) -> list[dict[str, Any]]:
        """Those in this picture, each with its place and view where it has them."""
        view = {"view": self.view} if self.view else {}
        pairs = zip(self.defects.to_json(), self.places or [{}] * len(self.defects), strict=True)
        return [{**defect, **place, **view} for defect, place in pairs]

    def all_defects(self) -> list[dict[str, Any]]:
        """Those of every view."""
        others = (defect for view in self.other_views for defect in view["defects"])
        return [*self.described_defects(), *others]

    def as_view(self) -> dict[str, Any]:
        """What the joined verdict keeps of this picture."""
        kept = (
            "view",
            "uid",
            "verdict",
            "reason",
            "golden",
            "reference",
            "recipe_version",
            "frame_id",
        )
        return {name: getattr(self, name) for name in kept} | {"defects": self.described_defects()}

    def to_json(self) -> dict[str, Any]:
        """The board as the HTTP routes and the event stream give it."""
        described = {
            name: value
            for name, value in vars(self).items()
            if name not in ("image", "image_hash", "priority", "places")
        }
        return described | {
            "defects": self.described_defects(),
            "recipe": self.judged_as,
            "near_misses": self.near_misses.to_json(),
            "thresholds": dict(self.thresholds),
            "has_image": self.image is not None,
            "rejected": self.rejected,
        }


def worst_first(boards: Iterable[Board]) -> list[Board]:
    """The first stands for a whole panel. That is a skipped board only if all of them are."""
    order = ("error", "fail", "pass", "skipped")
    return sorted(boards, key=lambda board: order.index(board.verdict))
