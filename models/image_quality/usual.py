"""Judging a picture against its product's earlier ones, where there are no good boards."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from models.image_quality.alone import Appearance
from models.image_quality.errors import UnfitPicture
from models.image_quality.measures import SMALL_FIELD
from models.image_quality.norms import Norms

_LEAST_SIZE = 0.7
"""Of the usual long side."""
_LEAST_DETAIL = 0.5
"""Of the usual area with strong detail."""
_STRONG = 0.5
"""Of the detail that the busiest 2% of a usual picture has."""
_STEADY = 1.7
"""Pictures of one product differ by less than this factor in light and in area of detail."""
_STEADY_FOCUS = 1.0
"""And by less than this in `Sharpness.fine`."""


@dataclass(frozen=True)
class Usual:
    """Limits from a run of pictures. A picture that shows more than they did is never refused."""

    size_wh: tuple[int, int]
    norms: Norms
    strong_detail: float
    detailed_share: float
    """The share of a picture whose detail is over `strong_detail`."""

    @classmethod
    def of(cls, pictures: Sequence[Appearance]) -> "Usual | None":
        """The limits that these pictures set. None if they differ too much to be of one product."""
        strong = _STRONG * median(one.scene.detail[-3] for one in pictures)
        shares = [_share_over(one, strong) for one in pictures]
        levels = [one.measures.exposure.level for one in pictures]
        focus = [one.measures.sharpness.fine for one in pictures]
        if (
            len({one.size_wh for one in pictures}) > 1
            or any(max(values) >= _STEADY * min(values) for values in (shares, levels))
            or np.ptp(focus) > _STEADY_FOCUS
        ):
            return None
        norms = Norms.of([one.measures for one in pictures])
        return cls(pictures[0].size_wh, norms, strong, median(shares))

    def check(self, picture: Appearance) -> None:
        """Raise `UnfitPicture`, naming the cause, for one that shows far less than is usual."""
        if max(picture.size_wh) < _LEAST_SIZE * max(self.size_wh):
            sizes = "{}x{} against {}x{}".format(*picture.size_wh, *self.size_wh)
            raise UnfitPicture(f"the image is too small, {sizes}: is it a thumbnail?")
        # Another camera's picture does not compare, and a small field may rightly be plain.
        if picture.size_wh != self.size_wh or max(self.size_wh) < SMALL_FIELD:
            return
        shown = _share_over(picture, self.strong_detail) / self.detailed_share
        is_lit = picture.measures.exposure.level >= self.norms.least_level
        if shown < _LEAST_DETAIL and is_lit:  # otherwise the darkness is the cause to name
            raise UnfitPicture(
                f"the image has only {shown:.0%} of the usual detail: "
                "is a board in view, and the lens clear?"
            )
        self.norms.check(picture.measures)


def _share_over(picture: Appearance, detail: float) -> float:
    return float(np.mean(np.array(picture.scene.detail) > detail))
