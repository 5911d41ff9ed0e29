"""The record of one board: its verdict, and everything that made it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boards.boxes import Boxes


@dataclass(frozen=True, eq=False)
class Board:
    """One row of the boards table. Boxes are in the pixels of the stored, upright image."""

    uid: str
    """Unique everywhere, and known even when the board could not be stored."""
    time: float
    """Of the verdict, in seconds since 1970."""
    verdict: str
    """pass, fail or error; or imported, for a labelled board that was never inspected here."""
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

    @property
    def rejected(self) -> bool:
        """Whether the line should hold this board back. In shadow mode it never should."""
        return self.verdict != "pass" and not self.shadow

    def defects_on_golden(self) -> Boxes:
        """The defects where they lie on the product, however this board lay under the camera."""
        if self.to_frame is None:
            return self.defects
        return self.defects.warped(np.linalg.inv(np.array([*self.to_frame, [0, 0, 1]]))[:2])

    def to_json(self) -> dict[str, Any]:
        """The board as the HTTP routes and the event stream give it."""
        described = {
            name: value
            for name, value in vars(self).items()
            if name not in ("image", "image_hash", "priority")
        }
        return described | {
            "defects": self.defects.to_json(),
            "near_misses": self.near_misses.to_json(),
            "thresholds": dict(self.thresholds),
            "has_image": self.image is not None,
            "rejected": self.rejected,
        }
