"""Frees disk space. Only files that an unlabelled record names are ever removed.

So a lost or replaced database, which names nothing, cannot cost an image.
"""

import math
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from agent.config import StorageConfig
from agent.store import Store
from agent.store.retention_clock import DAY

_BATCH = 50  # small, because a verdict may be waiting for the database
_ALWAYS_KEPT_SECONDS = 3600
_LEAST_VALUABLE_FIRST = ("skipped", "pass", "error", "fail")


def free_mb(folder: Path) -> float:
    """Free space on the folder's disk, in megabytes of a million bytes."""
    return shutil.disk_usage(folder).free / 1e6


def clean_up(
    store: Store, config: StorageConfig, now: float, last_older_than: Callable[[float], float]
) -> bool:
    """Delete a small batch of old images and records. True if there may be more.

    A board must be old by the clock and by `RetentionClock` too, or a clock that jumps forward
    would make every board look expired.
    """
    if not store.database.path.exists():
        return False
    store.models.catch_up()
    store.models.keep_newest(config.keep_models)
    for verdict in _LEAST_VALUABLE_FIRST:
        passed = verdict in ("pass", "skipped")
        days = config.keep_passed_images_days if passed else config.keep_failed_images_days
        age = min(days, config.keep_records_days) * DAY
        if _remove_images(store, verdict, now - age, last_older_than(age)):
            return True
    age = config.keep_records_days * DAY
    if _remove_records(store, now - age, last_older_than(age)):
        return True
    # Removal starts well above the alarm's level, so the alarm means that removal did not help.
    # When room is short, an image may go once either clock says that it is an hour old.
    return free_mb(store.images.state_dir) < 1.5 * config.min_free_mb and any(
        _remove_images(store, verdict, now - _ALWAYS_KEPT_SECONDS, math.inf)
        or _remove_images(store, verdict, math.inf, last_older_than(_ALWAYS_KEPT_SECONDS))
        for verdict in _LEAST_VALUABLE_FIRST
    )


def _remove_images(store: Store, verdict: str, before: float, last_id: float) -> bool:
    sql = """SELECT id, image FROM boards INDEXED BY boards_removable
             WHERE verdict = ? AND time < ? AND id <= ? AND image IS NOT NULL AND revision = 0
             ORDER BY time LIMIT ?"""
    # Inside the transaction, so that no label can arrive between choosing and removing;
    # files first, because on a full disk the update needs the room.
    with store.database.write(durable=False) as connection:
        rows = connection.execute(sql, (verdict, before, last_id, _BATCH)).fetchall()
        paths = [store.images.path(row["image"]) for row in rows]
        for path in paths:
            path.unlink(missing_ok=True)
        connection.executemany(
            "UPDATE boards SET image = NULL, priority = NULL WHERE id = ?",
            [(row["id"],) for row in rows],
        )
    for folder in {path.parent for path in paths}:
        if folder.name != time.strftime("%Y-%m-%d"):
            with suppress(OSError):  # it still holds other images
                folder.rmdir()
    return bool(rows)


def _remove_records(store: Store, before: float, last_id: float) -> bool:
    sql = """SELECT id FROM boards INDEXED BY boards_by_time
             WHERE time < ? AND id <= ? AND revision = 0 AND image IS NULL
             AND NOT EXISTS (SELECT 1 FROM labels WHERE board_id = boards.id) LIMIT ?"""
    ids = [tuple(row) for row in store.database.read(sql, (before, last_id, _BATCH))]
    if ids:
        with store.database.write(durable=False) as connection:
            connection.executemany("DELETE FROM boards WHERE id = ? AND revision = 0", ids)
    return bool(ids)
