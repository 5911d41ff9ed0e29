"""A folder for work in progress that does not outlive its command, however that ends."""

import glob
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from service.lifecycle import LOCK, is_running, lock_state_dir

# `read` returns when its pipe closes, which the kernel does even after kill -9.
_REMOVE_AT_EXIT = 'trap "" HUP INT TERM; read -r _; rm -rf -- "$0"'


@contextmanager
def scratch_folder(parent: Path, name: str) -> Iterator[Path]:
    """Make a private, hidden folder in `parent`, which a child process removes afterwards.

    A power cut ends that child too, so abandoned folders of the same `name` are removed first.
    """
    prefix = f".fedaoi-{name}-"
    # `work` is made only once the lock is held, so a folder that is just being set up is spared.
    for work in parent.glob(f"{glob.escape(prefix)}*/work"):
        if (work.parent / LOCK).exists() and not is_running(work.parent):
            shutil.rmtree(work.parent, ignore_errors=True)
    folder = Path(tempfile.mkdtemp(dir=parent, prefix=prefix))
    remover = ["/bin/sh", "-c", _REMOVE_AT_EXIT, str(folder)]
    with (
        subprocess.Popen(remover, stdin=subprocess.PIPE, start_new_session=True),
        lock_state_dir(folder),
    ):
        (folder / "work").mkdir()
        yield folder / "work"
