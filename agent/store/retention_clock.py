"""How old boards are by the station's own count of time, which setting the clock cannot move."""

import sqlite3
import time
from contextlib import suppress

from agent.config import StorageConfig
from service.database import Database

DAY = 86_400
MAX_DAYS_OFF = 3
"""Only the wall clock can say how long the station was off. It may be wrong, so at most this
much downtime counts towards a board's age."""


class RetentionClock:
    """Counts running time, and stores milestones: the count, and the newest board's id then."""

    def __init__(self, database: Database, config: StorageConfig) -> None:
        self._database = database
        days = config.keep_passed_images_days, config.keep_failed_images_days
        self._spacing = min(3600, min(*days, config.keep_records_days) * DAY / 10)
        self._longest = config.keep_records_days * DAY
        self._zero = time.monotonic()
        self._noted = -self._spacing
        for last in database.read("SELECT * FROM milestones ORDER BY seconds DESC LIMIT 1"):
            off = min(max(0, time.time() - last["time"]), MAX_DAYS_OFF * DAY)
            self._zero -= last["seconds"] + off

    def note(self) -> None:
        """Write a milestone, if one is due."""
        seconds = time.monotonic() - self._zero
        if seconds < self._noted + self._spacing:
            return
        # On a full disk, clean-up must go on from the milestones that there are.
        with suppress(sqlite3.Error), self._database.write(durable=False) as connection:
            connection.execute(
                "REPLACE INTO milestones SELECT ?, ?, ifnull(max(id), 0) FROM boards",
                (seconds, time.time()),
            )
            connection.execute(
                """DELETE FROM milestones
                   WHERE seconds < (SELECT max(seconds) FROM milestones WHERE seconds <= ?)""",
                (seconds - self._longest,),
            )
            self._noted = seconds

    def last_older_than(self, seconds: float) -> int:
        """The highest id up to which boards are surely that old."""
        sql = "SELECT board_id FROM milestones WHERE seconds <= ? ORDER BY seconds DESC LIMIT 1"
        return int(self._database.value(sql, (time.monotonic() - self._zero - seconds,)) or 0)
