"""Faults of the process that show only over several boards."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from agent.board import Board
from agent.config import AlarmConfig
from boards.boxes import Boxes

_BASELINE_WINDOWS = 10
_STANDARD_ERRORS = 3


def same_place(boxes: Boxes, others: Boxes) -> Boxes:
    """The boxes that have one of their own class within about their own size."""
    distance = np.linalg.norm(boxes.centres_xy[:, None] - others.centres_xy[None], axis=2)
    near = distance <= boxes.sizes_wh.max(axis=1, initial=0)[:, None]
    alike = np.array(boxes.labels, str)[:, None] == np.array(others.labels, str)[None]
    return boxes[(near & alike).any(axis=1)]


def on_every_board(boards: Sequence[Boxes]) -> Boxes:
    """The last board's defects that each earlier board has too, at the same place."""
    common = boards[-1]
    for earlier in boards[:-1]:
        common = same_place(common, earlier)
    return common


def yield_has_fallen(recent: Sequence[bool], baseline: Sequence[bool], fall: float) -> bool:
    """Whether the recent yield is at least `fall` under the baseline's, beyond chance.

    Beyond chance means by three standard errors in a pooled two-proportion z-test.
    """
    if len(baseline) < len(recent):
        return False
    pooled = (sum(recent) + sum(baseline)) / (len(recent) + len(baseline))
    error = math.sqrt(pooled * (1 - pooled) * (1 / len(recent) + 1 / len(baseline)))
    return _mean(baseline) - _mean(recent) > max(fall - 1e-9, _STANDARD_ERRORS * error)


def _mean(passes: Sequence[bool]) -> float:
    return sum(passes) / len(passes)


@dataclass(frozen=True)
class TrendAlarms:
    """The message of each trend's alarm, or None where it is not raised."""

    repeat: str | None = None
    falling_yield: str | None = None
    errors: str | None = None
    repeat_began: float = 0.0
    """By `time.monotonic`, when the newest repeating defect began. It tells one from the next."""


@dataclass(frozen=True)
class _Repeat:
    """One defect that has been on several boards running."""

    box: Boxes
    name: str
    began: float


class Trends:
    """Follows the boards of one product."""

    def __init__(self, config: AlarmConfig) -> None:
        self._config = config
        self._defects: deque[Boxes] = deque(maxlen=config.repeat_boards)
        self._repeats: list[_Repeat] = []  # oldest first
        self._recent: deque[bool] = deque()
        self._baseline: deque[bool] = deque(maxlen=_BASELINE_WINDOWS * config.yield_boards)
        self._yield_is_low = False
        self._errors = 0
        self._last_error = ""
        self._last_serial = ""

    def explains(self, board: Board) -> bool:
        """Whether the repeating defect is all that is wrong with this board."""
        defects = board.as_found().defects_on_golden()
        return 0 < len(defects) == len(same_place(defects, self._repeating))

    @property
    def _repeating(self) -> Boxes:
        return Boxes.join([one.box for one in self._repeats])

    def add(self, board: Board) -> TrendAlarms:
        """Take in the next board, and return the alarms as they now stand."""
        if board.verdict == "error":
            self._errors, self._last_error = self._errors + 1, board.reason
            return self._alarms()
        self._errors = 0
        # The same board, tried again, says nothing about the process.
        if not board.serial or board.serial != self._last_serial:
            self._follow_repeats(board)
            # Boards that the repeat alarm accounts for must not raise the yield alarm too.
            if not self.explains(board):
                self._follow_yield(board.verdict == "pass")
        self._last_serial = board.serial
        return self._alarms()

    def _follow_repeats(self, board: Board) -> None:
        # A fault that only just resembles a known one is named on some boards, and not on others.
        self._defects.append(board.as_found().defects_on_golden())
        if len(self._defects) != self._defects.maxlen:
            return
        # One board without a defect does not end its alarm; a whole run of them does.
        recent, now = Boxes.join(list(self._defects)), time.monotonic()
        repeats = [one for one in self._repeats if len(same_place(one.box, recent))]
        common, latest = on_every_board(list(self._defects)), self._defects[-1]
        for index in range(len(common)):
            box = common[index : index + 1]
            name = board.defects.labels[np.abs(latest.xyxy - box.xyxy).sum(axis=1).argmin()]
            known = (n for n, one in enumerate(repeats) if len(same_place(box, one.box)))
            if (number := next(known, None)) is None:
                repeats.append(_Repeat(box, name, now))
            else:
                repeats[number] = replace(repeats[number], box=box, name=name)
        self._repeats = repeats

    def _follow_yield(self, passed: bool) -> None:
        self._recent.append(passed)
        if len(self._recent) <= self._config.yield_boards:
            return
        oldest = self._recent.popleft()
        if self._yield_is_low:  # the baseline stands still, or a lasting fall would become normal
            gap = _mean(self._baseline) - _mean(self._recent)
            self._yield_is_low = gap > self._config.yield_fall / 2
        else:
            self._baseline.append(oldest)
            fall = self._config.yield_fall
            self._yield_is_low = yield_has_fallen(self._recent, self._baseline, fall)

    def _alarms(self) -> TrendAlarms:
        repeat = falling_yield = errors = None
        if newest := max(self._repeats, key=lambda one: one.began, default=None):
            (x, y), others = newest.box.centres_xy[0], len(self._repeats) - 1
            repeat = (
                f"Repeating defect: {newest.name.replace('_', ' ')} near x {x:.0f}, y {y:.0f} "
                f"on {len(self._defects)} boards running{f', and {others} more' if others else ''}."
                " Check the process."
            )
        if self._yield_is_low:
            falling_yield = (
                f"Yield has fallen from {_mean(self._baseline):.0%} to {_mean(self._recent):.0%} "
                f"over the last {len(self._recent)} boards."
            )
        if self._errors >= self._config.error_boards:
            errors = f"Boards cannot be inspected ({self._errors} running): {self._last_error}"
        return TrendAlarms(repeat, falling_yield, errors, newest.began if newest else 0.0)


class LineTrends:
    """Follows each view and each position of a panel apart, as a fault repeats at one of them."""

    def __init__(self, config: AlarmConfig) -> None:
        self._trends: dict[tuple[str, int | None], Trends] = defaultdict(lambda: Trends(config))
        self.alarms = TrendAlarms()
        """Those of the last board's product."""

    def explains(self, board: Board) -> bool:
        """Whether the repeating defect is all that is wrong with this board."""
        return self._trends[board.judged_as, board.position].explains(board)

    def add(self, pictures: Sequence[Board]) -> None:
        """Take in every view of the next board or panel."""
        found = [
            _placed(self._trends[board.judged_as, board.position].add(board), board)
            for board in pictures
            if board.verdict != "skipped"
        ]
        self.alarms = replace(
            max(found, key=lambda one: one.repeat_began, default=TrendAlarms()),
            falling_yield=next(filter(None, (one.falling_yield for one in found)), None),
            errors=next(filter(None, (one.errors for one in found)), None),
        )


def _placed(alarms: TrendAlarms, board: Board) -> TrendAlarms:
    """The alarms with the board's position and view in front of each message."""
    parts = [board.position and f"position {board.position}", board.view]
    where = f"{', '.join(map(str, filter(None, parts)))}: ".capitalize() if any(parts) else ""
    return replace(
        alarms,
        repeat=alarms.repeat and where + alarms.repeat,
        falling_yield=alarms.falling_yield and where + alarms.falling_yield,
        errors=alarms.errors and where + alarms.errors,
    )
