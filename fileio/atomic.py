"""Writing files so that a power cut leaves the old content or the new, never a mixture."""

import os
import tempfile
from pathlib import Path


def write_atomically(path: Path, data: bytes, mode: int = 0o644) -> None:
    """Replace `path` with `data`, on disk before returning. Missing folders are created."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # mkstemp's file is private from the start, so a key is never briefly readable by others.
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name[:100]}.", suffix=".tmp")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            os.fchmod(handle, mode)
        commit_file(Path(name), path)
    except BaseException:
        Path(name).unlink(missing_ok=True)
        raise


def commit_file(draft: Path, path: Path) -> None:
    """Rename a finished file or folder, with content and name both on disk on return."""
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    """Put a file's content on disk, or a folder's new and renamed entries."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
