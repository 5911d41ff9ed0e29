"""The files of a watched folder that wait for a verdict, and the order in which they get it.

A file that is seen to arrive is live: it may answer the PLC. Any other is backlog, which is
inspected and recorded only while no live file waits.
"""

import heapq
import time
from collections import deque
from collections.abc import Callable, Container
from dataclasses import dataclass, field

from agent.capture.config import SourceConfig
from agent.capture.folder.incomplete_files import Freshness
from agent.capture.folder.listing import Sighting
from agent.capture.source import NO_TICKET, LineSetup, TriggerContext

MAX_LIVE = 8
"""More files at once than this are a batch, not the board in the station."""
_LARGE_BATCH = 1000
_BACKLOG_SECONDS = 0.05


@dataclass(frozen=True)
class Arrival:
    """What held for a file when it came, however long it then waits."""

    setup: LineSetup | None
    """None if that is no longer known."""
    context: TriggerContext = field(default_factory=TriggerContext)


@dataclass(order=True)
class WaitingFile:
    """One version of a file. The backlog is sorted by the first four fields."""

    can_wait: bool
    due: float
    modified: float
    name: str
    stamp: str = field(compare=False)
    since: float = field(compare=False)
    arrival: Arrival = field(compare=False)
    ticket: int = field(default=NO_TICKET, compare=False)
    is_whole: bool | None = field(default=None, compare=False)
    """Known only for a live file that was ready while another was being inspected."""


class FileQueue:
    """Sorts new files into live ones and backlog. For the folder's thread alone.

    `listed` holds the names in the folder, and `board_arrived` gives a ticket. `arrival_of` is
    asked once for each new file, and is told whether the file is live.
    """

    def __init__(
        self,
        config: SourceConfig,
        listed: Container[str],
        board_arrived: Callable[[], int],
        arrival_of: Callable[[Sighting, bool], Arrival],
    ) -> None:
        self._config, self._listed = config, listed
        self._board_arrived, self._arrival_of = board_arrived, arrival_of
        self._freshness = Freshness()
        self._waiting: dict[str, WaitingFile] = {}
        self.live: dict[str, WaitingFile] = {}
        self._backlog: list[WaitingFile] = []
        """A heap. An entry that is no longer in `_waiting` is void."""
        self.overwritten: deque[WaitingFile] = deque()
        """Pictures that were written over before their turn, and still need their `error`."""
        self.given_up: deque[str] = deque(maxlen=_LARGE_BATCH)
        """Files that were inspected unfinished, so that their next change is no new board."""

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, sightings: list[Sighting]) -> None:
        """Queue the new and changed files of one scan."""
        now = time.monotonic()
        self._drop_replaced(sightings)
        arrivals = {each.name for each in sightings if self._is_arrival(each, now)}
        if len(arrivals) > MAX_LIVE:
            self._board_arrived()  # withdraws the last answer, which is of an earlier board
            arrivals.clear()
        for each in sightings:
            # The newest of a large batch may be the line's, and must not wait for all the others.
            can_wait = len(sightings) < _LARGE_BATCH or each is not sightings[-1]
            due = now + self._config.settle_seconds
            earlier, is_live = self._waiting.get(each.name), each.name in arrivals
            arrival = (
                earlier.arrival if earlier and not is_live else self._arrival_of(each, is_live)
            )
            file = WaitingFile(can_wait, due, each.modified, each.name, each.stamp, now, arrival)
            self._waiting[file.name] = file
            if file.name in self.live:  # it is still being written
                file.ticket = self.live[file.name].ticket
            elif is_live:
                file.ticket = self._board_arrived()
            else:
                heapq.heappush(self._backlog, file)
                continue
            self.live[file.name] = file
        while len(self.live) > MAX_LIVE:
            oldest = self.live.pop(next(iter(self.live)))
            oldest.ticket = NO_TICKET
            heapq.heappush(self._backlog, oldest)

    def offer_backlog(self, take: Callable[[WaitingFile], bool]) -> None:
        """Offer the backlog's due files to `take` in order, until it says that it submitted one."""
        now = time.monotonic()
        while self._backlog and self._backlog[0].due <= now:
            file = heapq.heappop(self._backlog)
            try:
                submitted = self._waiting.get(file.name) is file and take(file)
            finally:
                if self._waiting.get(file.name) is file:
                    file.can_wait = True
                    heapq.heappush(self._backlog, file)
            if submitted or time.monotonic() > now + _BACKLOG_SECONDS:
                return

    def drop(self, file: WaitingFile) -> None:
        """Take a file out of the queue."""
        del self._waiting[file.name]
        self.live.pop(file.name, None)

    def has_rested(self, file: WaitingFile, now: float) -> bool:
        """Whether the file has been unchanged for so long that its writer must have stopped."""
        return now - file.since >= self._config.give_up_seconds

    def _drop_replaced(self, sightings: list[Sighting]) -> None:
        """Drop the waiting files that were renamed, and the finished ones that were overwritten."""
        for each in sightings:
            file = self._waiting.get(each.name)
            if file is None or file.stamp == each.stamp:
                continue
            # For a changed file, `absent_at` is when its earlier version was last seen.
            if file.is_whole or self.has_rested(file, each.absent_at):
                self.overwritten.append(file)
                self.drop(file)
        if stamps := {each.stamp for each in sightings}:
            for file in [one for one in self._waiting.values() if one.stamp in stamps]:
                if file.name not in self._listed:
                    self.drop(file)

    def _is_arrival(self, sighting: Sighting, now: float) -> bool:
        """False for a writer that goes on with an earlier board's file."""
        if sighting.name in self.given_up:
            self.given_up.remove(sighting.name)
            return False
        earlier = self._waiting.get(sighting.name)
        if sighting.name in self.live or (earlier and not self.has_rested(earlier, now)):
            return False
        return self._freshness.is_fresh(sighting)
