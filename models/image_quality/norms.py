"""Judging a picture against those of good boards."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from models.image_quality import causes
from models.image_quality.alone import empty_cause
from models.image_quality.errors import UnfitPicture
from models.image_quality.measures import Measures


@dataclass(frozen=True)
class Norms:
    """Limits on `Measures`, set a margin beyond the range of a product's good boards."""

    least_level: float
    most_clipped: float
    most_glare: float
    least_fine: float
    least_coarse: float
    least_stillness: float
    least_middle_isotropy: float
    may_look_empty: bool
    """A good board is as plain as an empty belt, so plainness says nothing here."""

    @classmethod
    def of(cls, measures: Sequence[Measures]) -> "Norms":
        """Set the limits from the measures of one or more good boards.

        The margins cover what a camera varies by from one picture to the next, as a single golden
        board shows no variation at all.
        """
        if not measures:
            raise ValueError("norms need at least one good board")
        light, focus = [m.exposure for m in measures], [m.sharpness for m in measures]
        levels = [each.level for each in light]
        return cls(
            least_level=0.62 * _lowest(levels, reach=0.25 * median(levels)),
            # What is bright on a good board may clip under a little more light, and do no harm.
            most_clipped=_highest((each.bright for each in light), reach=0.1) + 0.12,
            most_glare=_highest((1.5 * each.pale for each in light), reach=0.02) + 0.004,
            least_fine=_lowest((each.fine for each in focus), reach=0.7) - 1.4,
            least_coarse=_lowest((each.coarse for each in focus), reach=0.3) - 0.9,
            least_stillness=min(_lowest((each.stillness for each in focus), reach=0.3) - 0.8, -1.2),
            least_middle_isotropy=min(
                _lowest((each.middle_isotropy for each in focus), reach=0.3) - 0.8, -1.3
            ),
            may_look_empty=any(map(empty_cause, measures)),
        )

    def check(self, measures: Measures) -> None:
        """Raise `UnfitPicture`, naming the cause, for a picture beyond these limits."""
        if cause := self._cause(measures):
            raise UnfitPicture(cause)

    def check_unaligned(self, measures: Measures) -> None:
        """Raise `UnfitPicture` if a frame that did not align is beyond these limits.

        A spoiled picture of the right product aligns no better than another product does, and
        the operator needs to hear which of the two it is.
        """
        if cause := self._cause(measures):
            raise UnfitPicture(f"{cause}. It does not align with the golden board") from None

    def _cause(self, measures: Measures) -> str | None:
        exposure, sharpness = measures.exposure, measures.sharpness
        if exposure.hard_edged:
            return None
        if exposure.level < self.least_level:
            return causes.TOO_DARK
        if exposure.glare > self.most_glare:
            return causes.GLARE.format(share=exposure.glare)
        if exposure.clipped > self.most_clipped:
            return causes.OVEREXPOSED.format(share=exposure.clipped)
        if not self.may_look_empty and (cause := empty_cause(measures)):
            return cause
        if (
            sharpness.stillness < self.least_stillness
            or sharpness.middle_isotropy < self.least_middle_isotropy
        ):
            return causes.SMEARED
        if sharpness.fine < self.least_fine or sharpness.coarse < self.least_coarse:
            return causes.OUT_OF_FOCUS
        return None


def _lowest(values: Iterable[float], reach: float) -> float:
    """At most `reach` under the upper median, so that one bad picture cannot undo a limit."""
    ordered = sorted(values)
    return max(ordered[0], ordered[len(ordered) // 2] - reach)


def _highest(values: Iterable[float], reach: float) -> float:
    return -_lowest((-value for value in values), reach)
