"""The demo's child processes, none of which may outlive it."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

from service.errors import ServiceError

_PR_SET_PDEATHSIG = 1
_STOP_SECONDS = 10


class Processes:
    """The demo's child processes. Start them all before starting any thread."""

    def __init__(self, log_dir: Path) -> None:
        self._log_dir = log_dir
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, module: str, *arguments: object) -> None:
        """Run `python -m module`, with its output in a log file of this name."""
        with self._log(name).open("wb") as log:
            self._children[name] = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=_end_with_parent,
            )

    def check(self) -> None:
        """Raise `ServiceError`, with the last line of its log, if a child has ended."""
        for name, child in self._children.items():
            if child.poll() is not None:
                lines = self._log(name).read_text(errors="replace").strip().splitlines()
                cause = lines[-1].removeprefix("fedaoi: ") if lines else f"code {child.returncode}"
                raise ServiceError(f"the demo's {name} stopped: {cause}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for child in reversed(self._children.values()):
            child.terminate()
        for child in self._children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(_STOP_SECONDS)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()

    def _log(self, name: str) -> Path:
        return self._log_dir / f"{name}.log"


def free_ports(count: int, first: int | None = None) -> list[int]:
    """Find `count` free loopback ports: from `first` upwards where possible, else any."""
    listeners = []
    for offset in range(count):
        try:
            listeners.append(socket.create_server(("127.0.0.1", first + offset if first else 0)))
        except OSError:
            listeners.append(socket.create_server(("127.0.0.1", 0)))
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def _end_with_parent() -> None:
    """Have the kernel end this child if the demo is killed outright."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
