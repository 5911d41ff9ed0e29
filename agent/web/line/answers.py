"""The JSON that Line's routes give."""

from typing import NotRequired

from agent.monitoring.alarms import Alarm
from agent.web.common.answers import BoardRecord, Totals
from service.answers import Answer


class Inspected(BoardRecord):
    """An inspected board. For a panel it is the worst board, with all of them as `boards`."""

    boards: NotRequired[list[BoardRecord]]


class StationStatus(Answer):
    """The counts are null while the database fails, and the camera's keys if there is none."""

    name: str
    model: str
    product: str
    shadow: bool
    lot: str
    alarms: list[Alarm]
    today: Totals | None
    alerts: int | None
    waiting: int | None
    labelled: int | None
    boards_inspected: int
    backlog: int
    live: bool | None
    camera_size: tuple[int, int] | None


class OpenAlerts(Answer):
    starter: str
    last: BoardRecord | None
    alerts: list[BoardRecord]


class Guide(Answer):
    product: str
    steps: dict[str, bool]
    shown: bool
