"""Drift of light, focus, position and anomaly score, seen on EWMA control charts.

Each chart follows the exponentially weighted moving average of one reading. Its limits lie 3.5
standard errors of the average from the mean of the product's good boards. On a very steady line
they are widened to a shift that does no harm.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from agent.board import Board
from models.golden.frame_check import Conditions
from models.reference.calibration import confidence, unusualness

WEIGHT = 0.2
"""Of the newest board in the average, which therefore lags a steady drift by four boards."""
LEAST_GOOD_BOARDS = 4
_STANDARD_ERRORS = 3.5
"""More than the usual three, since a few good boards may understate the spread."""
_AVERAGES_VARIANCE = WEIGHT / (2 - WEIGHT)
_RECOVERED = 0.75
"""An alarm ends within this share of the limit, so that it does not flicker at the limit."""


@dataclass(frozen=True)
class Reading:
    """One thing that is measured on each board. `name` is its field of `Board`."""

    name: str
    title: str
    harmless: float
    """A shift that needs no alarm however certain it is, on the chart's scale."""
    lower: str | None
    higher: str | None
    """The alarm for each direction that has a limit, with `{}` for the size of the shift."""
    to_scale: Callable[[float], float] = float
    from_scale: Callable[[float], float] = float


_POSITION = "Position is drifting: boards lie {} of the picture further %s than the good boards. "
_CHECK_STOPS = "Check the stops and the camera's mount."
_LIGHT = "Light is drifting: {} %s than on the good boards. Check the lamps and the exposure."
ANOMALY = Reading(
    "anomaly_score",
    "Anomaly score of passed boards",
    0,
    None,
    "The anomaly score is drifting: boards that pass are nearing the limit. "
    "Look for a change of parts or process, and add good boards if it is harmless.",
    # A board that taught the reference scores far lower than any other. Without a floor, it would
    # pull the average down and hide a drift.
    lambda score: max(float(unusualness(score)), -3),
    lambda standardised: float(confidence(standardised)),
)
READINGS = (
    Reading("light", "Light", 0.08, _LIGHT % "darker", _LIGHT % "brighter", math.log, math.exp),
    Reading(
        "focus",
        "Focus",
        0.1,
        "Focus is drifting: {} less fine detail than on the good boards. "
        "Check the lens, its focus and the belt's speed.",
        None,
        math.log,
        math.exp,
    ),
    Reading(
        "centre_x",
        "Position across",
        0.05,
        _POSITION % "left" + _CHECK_STOPS,
        _POSITION % "right" + _CHECK_STOPS,
    ),
    Reading(
        "centre_y",
        "Position down",
        0.05,
        _POSITION % "up" + _CHECK_STOPS,
        _POSITION % "down" + _CHECK_STOPS,
    ),
    ANOMALY,
)


@dataclass(frozen=True)
class ControlLimits:
    """The centre line, and how far the average may lie from it, on the chart's scale."""

    centre: float
    reach: float


def limits_of(reading: Reading, good_boards: Sequence[Conditions]) -> ControlLimits | None:
    """The limits that a product's good boards set, or None if they are too few to show a spread."""
    if len(good_boards) < LEAST_GOOD_BOARDS:
        return None
    if reading is ANOMALY:
        # Teaching has scaled the score so that it is standard normal on good boards.
        return ControlLimits(0, _STANDARD_ERRORS * math.sqrt(_AVERAGES_VARIANCE))
    values = [reading.to_scale(getattr(board, reading.name)) for board in good_boards]
    # This runs between boards, where the exact fractions of `statistics.stdev` are too slow.
    error = float(np.std(values, ddof=1)) * math.sqrt(_AVERAGES_VARIANCE + 1 / len(values))
    return ControlLimits(float(np.mean(values)), max(reading.harmless, _STANDARD_ERRORS * error))


def value_of(reading: Reading, board: Board) -> float | None:
    """A board's reading, if it has one. A failed board's score may be a true fault's."""
    is_left_out = reading is ANOMALY and board.verdict != "pass"
    return None if is_left_out else getattr(board, reading.name)


@dataclass(frozen=True)
class Chart:
    """One control chart as it stands after a board."""

    reading: Reading
    limits: ControlLimits | None = None
    average: float | None = None
    """On the chart's scale."""
    is_drifting: bool = False

    def with_limits(self, limits: ControlLimits | None) -> "Chart":
        """This chart under other limits. It starts in control, as the set-up may have changed."""
        if limits == self.limits:
            return self
        if limits is None:
            return Chart(self.reading, None, self.average)
        shift = 0 if self.average is None else self.average - limits.centre
        room = _RECOVERED * limits.reach
        return Chart(self.reading, limits, limits.centre + min(max(shift, -room), room))

    def after(self, value: float) -> "Chart":
        """The chart with one more board."""
        scaled = self.reading.to_scale(value)
        before = scaled if self.average is None else self.average
        chart = replace(self, average=before + WEIGHT * (scaled - before))
        is_out = (chart.share_of_limit or 0) > (_RECOVERED if self.is_drifting else 1)
        return replace(chart, is_drifting=is_out)

    @property
    def level(self) -> float | None:
        """The average in the reading's own unit."""
        return None if self.average is None else self.reading.from_scale(self.average)

    @property
    def share_of_limit(self) -> float | None:
        """How far the average has gone towards a limit: 0 on the centre line and 1 at the limit."""
        if self.limits is None or self.average is None:
            return None
        shift = (self.average - self.limits.centre) / self.limits.reach
        return abs(shift) if (self.reading.lower if shift < 0 else self.reading.higher) else 0.0

    def lines(self) -> dict[str, float | None]:
        """The lower limit, the centre line and the upper limit, in the reading's own unit."""
        if self.limits is None:
            return dict.fromkeys(("lower", "centre", "upper"))
        reading, centre, reach = self.reading, self.limits.centre, self.limits.reach
        return {
            "lower": reading.from_scale(centre - reach) if reading.lower else None,
            "centre": reading.from_scale(centre),
            "upper": reading.from_scale(centre + reach) if reading.higher else None,
        }

    def message(self) -> str | None:
        """The alarm's text, while the reading is drifting."""
        if not (self.is_drifting and self.limits and self.average is not None):
            return None
        shift = self.average - self.limits.centre
        size = math.expm1(shift) if self.reading.to_scale is math.log else shift
        text = self.reading.lower if shift < 0 else self.reading.higher
        return text and text.format(f"{abs(size):.0%}")


def charted(
    reading: Reading, good_boards: Sequence[Conditions], boards: Iterable[Board]
) -> tuple[Chart, list[dict[str, float | None]]]:
    """Run a chart over stored boards, oldest first. Returns its end, and a point for each."""
    chart, points = Chart(reading).with_limits(limits_of(reading, good_boards)), []
    for board in boards:
        if (value := value_of(reading, board)) is not None:
            chart = chart.after(value)
            points.append({"time": board.time, "value": value, "average": chart.level})
    return chart, points


class DriftWatch:
    """Keeps the charts of each product and view. One thread adds boards, and any may read."""

    def __init__(self) -> None:
        self.charts: dict[str, tuple[Chart, ...]] = {}
        self._on_line: dict[str, str] = {}

    def add(self, pictures: Sequence[tuple[Board, Sequence[Conditions]]]) -> None:
        """Take in every view of the next board or panel, each with its good boards' readings."""
        for board, good_boards in pictures:
            if board.light is None:
                continue
            charts = self.charts.get(board.judged_as) or map(Chart, READINGS)
            updated = tuple(_after(chart, board, good_boards) for chart in charts)
            self.charts = self.charts | {board.judged_as: updated}
        self._on_line = {board.judged_as: board.view for board, _ in pictures}

    def change_over(self) -> None:
        """End the alarm of the product that has left the line. Its charts go on when it is back."""
        self._on_line = {}

    def alarm(self) -> tuple[str | None, tuple[str, ...]]:
        """The alarm's text for the last board's product, and the readings that cause it."""
        found = [
            (f"{view.capitalize()}: {text}" if view else text, chart.reading.name)
            for name, view in self._on_line.items()
            for chart in self.charts.get(name, ())
            if (text := chart.message())
        ]
        return " ".join(text for text, _ in found) or None, tuple(name for _, name in found)


def _after(chart: Chart, board: Board, good_boards: Sequence[Conditions]) -> Chart:
    chart = chart.with_limits(limits_of(chart.reading, good_boards))
    value = value_of(chart.reading, board)
    return chart if value is None else chart.after(value)
