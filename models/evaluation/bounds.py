"""What a count of mistakes proves about their rate.

Bounds are exact and one-sided: Clopper and Pearson, "The use of confidence or fiducial limits
illustrated in the case of the binomial", Biometrika, 1934. They assume independent boards.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

from scipy.special import betaincinv

CONFIDENCE = 0.95
_MOST_BOARDS = 10**15


@dataclass(frozen=True)
class Rate:
    """So many mistakes on so many boards."""

    mistakes: int
    boards: int
    unseen: int = 0
    """Further mistakes that there may be, on boards that nobody has looked at. They raise only the
    bound."""

    @property
    def observed(self) -> float | None:
        """The share of boards with a mistake, or None without boards."""
        return self.mistakes / self.boards if self.boards else None

    @property
    def upper_bound(self) -> float:
        """The true rate is at most this, with 95% confidence. No boards prove nothing: 1."""
        if self.mistakes >= self.boards:
            return 1.0
        most = self.mistakes + self.unseen
        return float(betaincinv(most + 1, self.boards - self.mistakes, CONFIDENCE))

    def more_boards_for(self, limit: float) -> int:
        """How many more boards, none of them a mistake, bring the bound down to `limit`."""
        return bisect_left(
            range(_MOST_BOARDS),
            True,
            key=lambda more: replace(self, boards=self.boards + more).upper_bound <= limit,
        )


def percent(share: float) -> str:
    """A rate to three significant digits."""
    return f"{float(f'{100 * share:.3g}'):.12f}".rstrip("0").rstrip(".") + "%"


def percent_up(bound: float) -> str:
    """Format a bound as a percentage, rounded up so that it never claims too much."""
    step = 10.0 ** (math.floor(math.log10(bound)) - 2)
    return percent(math.ceil(round(bound / step, 6)) * step)
