"""How alike the results are when one board is photographed several times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import variance

from models.inspector import Inspection


@dataclass(frozen=True)
class Repeatability:
    """An attribute agreement study, with the score's repeatability as in a gauge study."""

    boards: int
    pictures: int
    agreeing: int
    """The boards that were passed every time, or stopped every time."""
    score_deviation: float | None
    """The pooled standard deviation of one board's anomaly scores. None with no reference."""

    @classmethod
    def of(cls, boards: Sequence[Sequence[Inspection]]) -> "Repeatability | None":
        """Compare each board's inspections. None if no board has more than one."""
        if not (repeated := [board for board in boards if len(board) > 1]):
            return None
        agreeing = sum(len({one.verdict == "pass" for one in board}) == 1 for board in repeated)
        scores = [
            [one.anomaly_score for one in board if one.anomaly_score is not None]
            for board in repeated
        ]
        scores = [board for board in scores if len(board) > 1]
        freedom = sum(len(board) - 1 for board in scores)
        squares = sum((len(board) - 1) * variance(board) for board in scores)
        deviation = math.sqrt(squares / freedom) if freedom else None
        return cls(len(repeated), sum(map(len, repeated)), agreeing, deviation)

    def __str__(self) -> str:
        text = (
            f"Repeatability: of the boards with several pictures ({self.pictures:,} in all), "
            f"{self.agreeing:,} of {self.boards:,} got the same verdict each time. Such a board "
            "counts once, and as a mistake if any of its pictures is judged wrongly."
        )
        if self.score_deviation is None:
            return text
        deviation = f"a standard deviation of {self.score_deviation:.3f}"
        return f"{text} One board's anomaly scores have {deviation}."
