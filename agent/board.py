"""The record of one board: its verdict, and everything that made it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from boards.boxes import Boxes


@dataclass(frozen=True, eq=False, kw_only=True)
class Traceability:
    """Which board this is, and where its picture came from."""

    serial: str = ""
    product: str = ""
    lot: str = ""
    source: str = ""
    frame_id: int | None = None
    """The camera's own number for the picture."""
    panel: str = ""
    """The serial of the panel that it is part of."""
    panel_uid: str | None = None
    position: int | None = None
    """On its panel, from 1."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """What was found in the picture. Boxes are in the pixels of the stored, upright image."""

    reason: str = ""
    defects: Boxes = field(default_factory=Boxes.of)
    near_misses: Boxes = field(default_factory=Boxes.of)
    found_as: Sequence[str] = ()
    """As `Inspection.found_as`, but empty if no call was given another name."""
    places: Sequence[Mapping[str, Any]] = ()
    """For each defect, its place in millimetres and the nearest part, where those are set up."""
    explanations: Sequence[Mapping[str, Any]] = ()
    """For each defect, why it fails. Records from before these were kept have none."""
    anomaly_score: float | None = None
    """With a reference, the confidence of the board's most unusual place."""
    light: float | None = None
    focus: float | None = None
    centre_x: float | None = None
    centre_y: float | None = None
    """These four are the picture's `Conditions`."""
    to_frame: list[list[float]] | None = None
    """The (2, 3) affine transform from the golden board's pixels to this image's."""
    milliseconds: float = 0.0

    def as_found(self) -> Self:
        """The same, with each call under the label whose threshold it was held to."""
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Provenance:
    """What judged the board: enough to inspect it again in the same way."""

    model: str = ""
    classifier: str = ""
    """The station's own classifier that named the calls. It is empty if only the model did."""
    golden: str | None = None
    reference: str | None = None
    """The version of the product's reference."""
    recipe_version: int | None = None
    """The id of the change that gave the product its settings. 0 is before any recorded one."""
    scale: float | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    shadow: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class ViewLinks:
    """How the rows of a board's views belong together. The worst holds the joined verdict."""

    view: str = ""
    recipe: str = ""
    """For a further view of a product, the name under which that view has its own settings."""
    part_of: str | None = None
    """On each other row, the uid of the one with the joined verdict. Such a row has the same
    time, and is neither counted nor reported."""
    other_views: Sequence[Mapping[str, Any]] = ()
    """On the row with the joined verdict, the `as_view` of each of the others."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Storage:
    """Where the record and its picture are kept, and how they stand for review."""

    id: int | None = None
    image: str | None = None
    image_hash: str | None = None
    width: int = 0
    height: int = 0
    retest: bool = False
    """Its serial had a verdict before. This is known once it is stored."""
    sampled: bool = False
    """A pass that chance picked for review, so that escapes can be measured."""
    priority: float | None = None
    """Its place in the label queue, highest first. None when it is not waiting."""
    revision: int = 0
    """Of its latest label, or 0."""


@dataclass(frozen=True, eq=False)
class Board(Storage, ViewLinks, Provenance, Findings, Traceability):
    """One row of the boards table. It is flat like the row, with a base class for each job."""

    uid: str
    """Unique everywhere, and known even when the board could not be stored."""
    time: float
    """Of the verdict, in seconds since 1970."""
    verdict: str
    """pass, fail or error. Or skipped, for a panel's board that is crossed out; or imported, for a
    labelled board that was never inspected here."""

    @property
    def judged_as(self) -> str:
        """The product, or the view of one, whose settings judged this picture."""
        return self.recipe or self.product

    @property
    def rejected(self) -> bool:
        """Whether the line should hold this board back. In shadow mode it never should."""
        return self.verdict != "pass" and not self.shadow

    def skipped(self, reason: str) -> Self:
        """This board as crossed out. Whatever was found on it does not count."""
        nothing = Findings(reason=reason, to_frame=self.to_frame)
        return replace(self, verdict="skipped", **vars(nothing))

    def described_defects(self) -> list[dict[str, Any]]:
        """The defects in this picture, each with its place, reason and view where it has them."""
        view = {"view": self.view} if self.view else {}
        none: list[Mapping[str, Any]] = [{}] * len(self.defects)
        rows = zip(
            self.defects.to_json(), self.places or none, self.explanations or none, strict=True
        )
        return [{**defect, **place, **why, **view} for defect, place, why in rows]

    def all_defects(self) -> list[dict[str, Any]]:
        """The defects of every view."""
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
            "anomaly_score",
        )
        return {name: getattr(self, name) for name in kept} | {"defects": self.described_defects()}

    def to_json(self) -> dict[str, Any]:
        """The board as the HTTP routes and the event stream give it."""
        described = {
            name: value
            for name, value in vars(self).items()
            if name not in ("image", "image_hash", "priority", "places", "explanations")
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
    """Sort boards by verdict, so that the first stands for a panel. Skipped boards come last."""
    order = ("error", "fail", "pass", "skipped")
    return sorted(boards, key=lambda board: order.index(board.verdict))
