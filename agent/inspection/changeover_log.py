"""When each product and lot came on the line, so that a changeover reaches no earlier picture."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import Field

from agent.capture.folder.listing import Sighting
from agent.capture.source import LineSetup
from agent.config import AgentConfig
from fileio.state_file import BackgroundStateFile, VersionedState

FILE = "changeovers.json"
MAX_CHANGEOVERS = 1000
_NOTABLE_LAG_SECONDS = 0.5


class _Saved(VersionedState):
    folders: dict[str, str] = Field(default_factory=dict)
    clock_lags: dict[str, float] = Field(default_factory=dict)
    changeovers: list[tuple[float, LineSetup]] = Field(default_factory=list)


@dataclass(frozen=True)
class _Changeover:
    time: float
    """In seconds since 1970. The first has 0, as it also stands for all time before it."""
    setup: LineSetup
    monotonic: float = -math.inf
    """By `time.monotonic`, which a clock that is set cannot disturb. Unknown after a restart."""


class ChangeoverLog(BackgroundStateFile[_Saved]):
    """The line's last setups, kept across a restart. Safe from any thread."""

    def __init__(self, config: AgentConfig, current: Callable[[], LineSetup]) -> None:
        super().__init__(config.state_dir / FILE, _Saved())
        self._current = current
        self._lock = threading.Lock()
        sources = config.all_sources().items()
        folders = {table: str(one.path) for table, one in sources if one.kind == "folder"}
        if self.value.folders != folders:  # files in a newly watched folder get today's setup
            last = [(0.0, setup) for _, setup in self.value.changeovers[-1:]]
            self.save(_Saved(folders=folders, changeovers=last))
        saved = self.value
        self._clock_lags = dict(saved.clock_lags)
        """By source, how many seconds the clock that stamps its files is behind the station's."""
        self._changeovers = deque((_Changeover(*one) for one in saved.changeovers), MAX_CHANGEOVERS)

    @property
    def last(self) -> LineSetup:
        """The newest setup. Until `note` is first called, it is that of the last run."""
        return self._changeovers[-1].setup if self._changeovers else LineSetup()

    def note(self) -> None:
        """Log the line's setup, if it has changed. Returns at once."""
        with self._lock:
            if (setup := self._current()) != self.last:
                now = time.time() if self._changeovers else 0
                self._changeovers.append(_Changeover(now, setup, time.monotonic()))
                self._store()

    def at(self, moment: float) -> LineSetup:
        """The setup at a recent moment of `time.monotonic`."""
        self.note()
        with self._lock:
            earlier = (one for one in reversed(self._changeovers) if one.monotonic <= moment)
            return next(earlier, self._changeovers[0]).setup

    def of_file(self, source: str, file: Sighting, is_live: bool) -> LineSetup | None:
        """The setup under which a file arrived, or None if that has dropped out of the log.

        The file came after the last listing that lacked it. Where a changeover fell between that
        listing and now, as it may across a restart, the file's own time decides.
        """
        self.note()
        with self._lock:
            arrived = file.changed + (lag := self._clock_lags.get(source, 0))
            if is_live:  # a time outside the two listings shows that the folder's clock is off
                now = time.time()
                listed = now - (time.monotonic() - file.absent_at)
                arrived = min(max(arrived, listed), now)
                self._clock_lags[source] = arrived - file.changed
                if abs(self._clock_lags[source] - lag) > _NOTABLE_LAG_SECONDS:
                    self._store()
            for one in reversed(self._changeovers):
                if one.monotonic < file.absent_at or one.time <= arrived:
                    return one.setup
            return None

    def _store(self) -> None:
        changeovers = [(one.time, one.setup) for one in self._changeovers]
        self.change(clock_lags=dict(self._clock_lags), changeovers=changeovers)
