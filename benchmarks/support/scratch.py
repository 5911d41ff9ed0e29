"""A temporary folder for a long run, which SIGTERM clears away as Ctrl-C does."""

import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder(keep: Path | None) -> Iterator[Path]:
    """With `keep`, a new folder inside it, which stays."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if keep:
        keep.mkdir(parents=True, exist_ok=True)
        yield Path(tempfile.mkdtemp(dir=keep)).resolve()
    else:
        with tempfile.TemporaryDirectory(prefix="fedaoi-") as folder:
            yield Path(folder)
