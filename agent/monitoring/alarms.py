"""Conditions that need a person. They live in memory, so that a full disk can raise one."""

import logging
import re
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alarm:
    """One active alarm. `since` is in seconds since 1970."""

    name: str
    message: str
    since: float
    acknowledged_by: str | None = None


class Alarms:
    """The active alarms by name. An alarm ends when its cause does."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._active: dict[str, Alarm] = {}
        self._causes: dict[str, set[Hashable]] = {}
        self._lock = threading.Lock()

    def active(self) -> list[Alarm]:
        """The active alarms, oldest first."""
        with self._lock:
            return list(self._active.values())

    def set(self, name: str, message: str | None, cause: Hashable = None) -> None:
        """Raise an alarm or reword it; with no message, clear it.

        A cause that the alarm has not had since it began raises it afresh, unacknowledged. By
        default the cause is the message without its numbers, which may count up meanwhile.
        """
        with self._lock:
            before = self._active.get(name)
            if message is None:
                if before is None:
                    return
                del self._active[name], self._causes[name]
                log.info("Alarm cleared: %s", name)
            else:
                cause = re.sub(r"\d[\d.,]*", "", message) if cause is None else cause
                if before is None or cause not in self._causes[name]:
                    self._causes.setdefault(name, set()).add(cause)
                    self._active[name] = Alarm(name, message, time.time())
                    log.warning("Alarm %s: %s", name, message)
                elif message != before.message:
                    self._active[name] = replace(before, message=message)
                else:
                    return
        self._on_change()

    def acknowledge(self, name: str, person: str, since: float | None = None) -> None:
        """Silence an alarm, which stays active until its cause is gone.

        With `since`, only the alarm that began then is silenced, and not one that replaced it.
        """
        with self._lock:
            if (alarm := self._active.get(name)) and since in (None, alarm.since):
                self._active[name] = replace(alarm, acknowledged_by=person)
                log.info("Alarm %s acknowledged by %s", name, person)
        self._on_change()
