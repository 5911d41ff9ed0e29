"""Room on the disk, and the soundness of the databases."""

import os
from collections.abc import Iterator
from pathlib import Path

from agent.store.cleanup import free_mb
from agent.store.opening import refuse_lost_database
from fedaoi.backup import databases
from fedaoi.doctor.permissions import ServiceUser
from fedaoi.doctor.result import CheckResult
from service.errors import ServiceError

RESTORE = "Stop the service, and put back a backup with `fedaoi restore`."


def check_disk(folder: Path, min_free_mb: int, user: ServiceUser | None = None) -> CheckResult:
    """Whether the service can write to its state folder, and has room there."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        return CheckResult("disk", "failed", f"{nearest} is not a folder", "Correct state_dir.")
    if user:
        for path in (nearest, *folder.glob("*.db*")):
            if not user.may(os.W_OK, path) and path.exists():
                remedy = f"Run `sudo chown -R {user.name}: {folder}`, or change state_dir."
                return CheckResult("disk", "failed", f"{user.name} cannot write to {path}", remedy)
    free = free_mb(nearest)
    found = f"{free:,.0f} MB free at {nearest}"
    if free < min_free_mb:
        remedy = (
            f"Free {min_free_mb - free:,.0f} MB or more. A station can keep less: see [storage]."
        )
        return CheckResult("disk", "failed", found, remedy)
    return CheckResult("disk", "ok", found)


def check_databases(state_dir: Path) -> Iterator[CheckResult]:
    """Whether a station's database is still there, and SQLite's integrity check on each."""
    try:
        refuse_lost_database(state_dir)
    except ServiceError as error:
        yield CheckResult("database", "failed", str(error), RESTORE)
    for path in sorted(state_dir.glob("*.db")):
        if not os.access(path, os.W_OK):
            yield CheckResult(
                "database", "warning", f"{path} was not checked", "Run this with sudo."
            )
            continue
        try:
            with databases.opened(path) as connection:
                databases.check_integrity(connection)
        except ServiceError as error:
            yield CheckResult("database", "failed", str(error), RESTORE)
        else:
            yield CheckResult("database", "ok", f"{path.name} is sound")
