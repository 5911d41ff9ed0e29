"""Writing files so that a power cut leaves the old content or the new, never a mixture."""

import os
import tempfile
from pathlib import Path

from service.errors import ServiceError


def write_atomically(path: Path, data: bytes, mode: int = 0o644) -> None:
    """Replace `path` with `data`, on disk before returning. Missing folders are created."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # mkstemp's file is private from the start, so a key is never briefly readable by others.
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name[:100]}.", suffix=".tmp")
    partial = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Put a folder's new and renamed entries on disk."""
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def require_owner(state_dir: Path) -> None:
    """For commands that write in a service's folder. One that is not there yet is fine."""
    if state_dir.exists() and state_dir.stat().st_uid != os.geteuid():
        try:
            owner = state_dir.owner()
        except KeyError:  # a container's or another machine's user
            owner = f"user {state_dir.stat().st_uid}"
        raise ServiceError(
            f"{state_dir} belongs to {owner}; run this command as that user, "
            "or it would leave files that the service cannot use"
        )
