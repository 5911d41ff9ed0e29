"""What a process holds just now."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

MEMORY, THREADS, FILES, DISK = "memory (MB)", "threads", "open files", "disk (MB)"


def process_usage(pid: int) -> dict[str, float]:
    """Without its children, each of which lives for one piece of work."""
    process = psutil.Process(pid)
    memory = process.memory_info().rss / 1e6
    return {MEMORY: memory, THREADS: process.num_threads(), FILES: process.num_fds()}


def folder_bytes(folder: Path) -> int:
    total = 0
    # Files and folders come and go meanwhile.
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total
