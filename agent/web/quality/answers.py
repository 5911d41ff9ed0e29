"""The JSON that Quality's routes give."""

from agent.web.common.answers import BoardRecord, Totals
from service.answers import Answer


class BoundedRate(Answer):
    """Mistakes among some boards. `bound` is the 95% upper bound on their share."""

    mistakes: int
    boards: int
    bound: float


class MistakeRates(Answer):
    false_rejects: BoundedRate
    false_calls: BoundedRate
    escapes: BoundedRate


class TimeSlot(Totals):
    time: int


class CalledClass(Answer):
    label: str
    calls: int


class LabelledClass(Answer):
    label: str
    defects: int


class CalledPart(Answer):
    product: str
    designator: str
    calls: int


class ModelReview(Answer):
    model: str
    first_board: float
    reviewed: int
    rejects: int
    false_rejects: int
    calls: int
    false_calls: int
    missed: int
    sampled: int
    escapes: int
    rates: MistakeRates


class QualityReport(Answer):
    since: int
    until: float
    step: int
    over_time: list[TimeSlot]
    pareto: list[CalledClass]
    labelled: list[LabelledClass]
    designators: list[CalledPart]
    models: list[ModelReview]
    rates: MistakeRates
    live_model: str


class OtherSetting(Answer):
    setting: float
    in_use: bool
    false_rejects: BoundedRate
    escapes: BoundedRate


class WhatIf(Answer):
    product: str
    label: str
    labels: list[str]
    left_out: int
    by_other_models: int
    rows: list[OtherSetting]
    note: str


class HeatCell(Answer):
    x: int
    y: int
    calls: int


class CallPlaces(Answer):
    product: str
    golden: str | None
    board: BoardRecord | None
    grid: int
    limit: int
    cells: list[HeatCell]


class ChartPoint(Answer):
    time: float
    value: float
    average: float


class ControlChart(Answer):
    """A limit is null where there is none: on a harmless side, or with too few good boards."""

    name: str
    title: str
    alarm: str | None
    lower: float | None
    centre: float | None
    upper: float | None
    points: list[ChartPoint]


class Drift(Answer):
    product: str
    good_boards: int
    charts: list[ControlChart]
