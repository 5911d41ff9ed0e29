"""Conditions that need a person. They live in memory, so that a full disk can raise one."""

import logging
import threading
import time
from collections.abc import Callable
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
    """One alarm for each cause, known by name. It ends when the cause does."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._active: dict[str, Alarm] = {}
        self._lock = threading.Lock()

    def active(self) -> list[Alarm]:
        """Oldest first."""
        with self._lock:
            return list(self._active.values())

    def set(self, name: str, message: str | None) -> None:
        """Raise an alarm or reword it; with no message, clear it."""
        with self._lock:
            before = self._active.get(name)
            if message == (before.message if before else None):
                return
            if message is None:
                del self._active[name]
                log.info("Alarm cleared: %s", name)
            elif before:
                self._active[name] = replace(before, message=message)
            else:
                self._active[name] = Alarm(name, message, time.time())
                log.warning("Alarm %s: %s", name, message)
        self._on_change()

    def acknowledge(self, name: str, person: str) -> None:
        """Silence an alarm, which stays active until its cause is gone."""
        with self._lock:
            if name in self._active:
                self._active[name] = replace(self._active[name], acknowledged_by=person)
                log.info("Alarm %s acknowledged by %s", name, person)
        self._on_change()
