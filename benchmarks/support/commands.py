"""Running the real command line, and finding the public data."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


def public_data() -> Path:
    folder = Path(os.environ.get("FEDAOI_DATA", Path(__file__).parents[3] / "shared" / "data"))
    if not folder.is_dir():
        sys.exit(f"The public data is not at {folder}. Set FEDAOI_DATA; see docs/benchmarks.md.")
    return folder


@dataclass(frozen=True)
class Finished:
    output: str
    peak_mb: int


def fedaoi(*arguments: object, codes: tuple[int, ...] = (0,)) -> Finished:
    command = [sys.executable, "-P", "-m", "fedaoi", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in codes:
        sys.exit(f"failed: {' '.join(command)}")
    return Finished(output, round(usage.ru_maxrss * 1024 / 1e6))
