"""Runs one function in a child process, so that its imports, memory and crashes stay there.

Arguments and results are pickled over private pipes between this process and its own child.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, Generic, NoReturn, TypeVar

import psutil

from service.errors import ServiceError

Key = TypeVar("Key")
Result = TypeVar("Result")

IDLE_SECONDS = 60.0
"""A child that uses no processor time for this long is blocked for good."""
SILENT_SECONDS = 1800.0
"""One that reports no progress for this long is going round in circles."""
_WORKING_SECONDS = 0.05
_POLL_SECONDS = 0.1

_to_parent: IO[bytes] | None = None


class JobFailed(ServiceError):
    """The function raised an error."""


class JobInterrupted(ServiceError):
    """The child was killed, or ran out of disk or memory, so another try may succeed."""


class JobCancelled(Exception):
    """Whoever waited for the job no longer wants its result."""


class Job(Generic[Result]):
    """The child is stopped if it hangs, and ends when its parent does, even by kill -9."""

    def __init__(self, call: Callable[[], Result], niceness: int = 0, threads: int = 1) -> None:
        """`call` is a `functools.partial` of a module-level function."""
        request = pickle.dumps(call)
        self.progress: Any = None
        self._answer: tuple[str, Any] | None = None
        # The child never exits in the way that would clear its temporary files away.
        self._scratch = tempfile.TemporaryDirectory(
            prefix="fedaoi-job-", ignore_cleanup_errors=True
        )
        environment = {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "service.job", str(niceness), self._scratch.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment | {"TMPDIR": self._scratch.name},
            # Ctrl-C in a terminal is the parent's to handle. A new session would do that too, but
            # Linux may share processors equally between sessions, whatever their niceness.
            process_group=0,
        )
        self._ended = threading.Event()
        self._reported_at = time.monotonic()
        threading.Thread(target=self._talk, args=(request,), name="job", daemon=True).start()
        threading.Thread(target=self._watch, name="job-watchdog", daemon=True).start()

    def _talk(self, request: bytes) -> None:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None and answers is not None
        with suppress(OSError, EOFError, pickle.UnpicklingError), requests, answers:
            requests.write(request)
            requests.flush()
            while (answer := pickle.load(answers))[0] == "progress":
                self.progress, self._reported_at = answer[1], time.monotonic()
            self._answer = answer
        self._process.wait()
        self._scratch.cleanup()
        self._ended.set()

    def _watch(self) -> None:
        spent, worked_at = 0.0, time.monotonic()
        while not self._ended.wait(IDLE_SECONDS / 20):
            now = time.monotonic()
            if (used := _processor_seconds(self._process.pid)) >= spent + _WORKING_SECONDS:
                spent, worked_at = used, now
            idle, silent = now - max(worked_at, self._reported_at), now - self._reported_at
            if idle > IDLE_SECONDS or silent > SILENT_SECONDS:
                stopped = f"it made no progress for {silent:.0f} seconds, and was stopped"
                self._answer = self._answer or ("interrupted", stopped)
                self._process.kill()
                self._ended.wait(5)
                self._ended.set()  # one that waits for a dead disk cannot even be killed

    def wait(self, seconds: float | None = None) -> bool:
        """Whether the job has ended."""
        return self._ended.wait(seconds)

    def result(self) -> Result:
        self.wait()
        if self._answer is None:
            raise JobInterrupted(f"the child process ended with status {self._process.returncode}")
        kind, value = self._answer
        if kind == "interrupted":
            raise JobInterrupted(value)
        if kind == "error":
            raise JobFailed(value)
        return value

    def cancel(self) -> None:
        self._process.kill()
        self.wait()


@dataclass(frozen=True)
class JobStatus(Generic[Key, Result]):
    """How a job stands. Once it has ended, it has a `result` or a `problem`."""

    key: Key
    running: bool
    progress: Any = None
    result: Result | None = None
    problem: str = ""


class Worker(Generic[Key, Result]):
    """Runs one job at a time, under a key that says what it is for. Safe from any thread."""

    def __init__(self, niceness: int = 0, threads: int = 1) -> None:
        self._limits = niceness, threads
        self._last: tuple[Key, Job[Result]] | None = None
        self._swapping, self._turn = threading.Lock(), threading.Lock()

    def start(self, key: Key, call: Callable[[], Result]) -> Job[Result]:
        """Start a job in place of the last one, and return at once."""
        with self._swapping:
            if self._last:
                self._last[1].cancel()
            self._last = key, Job(call, *self._limits)
            return self._last[1]

    def run(self, key: Key, call: Callable[[], Result], unless: Callable[[], bool]) -> Result:
        """Wait for its turn, run a job to its end and return the result.

        Raises `JobCancelled` as soon as `unless` is true, and otherwise what `Job.result` does.
        """
        with self._turn:
            job = self.start(key, call)
            try:
                while not job.wait(_POLL_SECONDS):
                    if unless():
                        raise JobCancelled
                return job.result()
            finally:
                self.cancel()

    def status(self) -> JobStatus[Key, Result] | None:
        """Say how the last job stands. None once it has been cancelled, or `run` has returned."""
        if not (last := self._last):
            return None
        key, job = last
        if not job.wait(0):
            return JobStatus(key, True, job.progress)
        try:
            return JobStatus(key, False, result=job.result())
        except ServiceError as error:
            return JobStatus(key, False, problem=str(error))

    def cancel(self) -> None:
        """Stop the last job if it is running, and forget it."""
        with self._swapping:
            last, self._last = self._last, None
            if last:
                last[1].cancel()


def _processor_seconds(pid: int) -> float:
    """User and system time. 0 for a process that is gone."""
    try:
        return float(sum(psutil.Process(pid).cpu_times()[:2]))
    except psutil.Error:
        return 0.0


def report_progress(value: Any) -> None:
    """From inside a job, set the parent's `Job.progress`, which shows that it has not hung."""
    _tell("progress", value)


def _tell(kind: str, value: Any) -> None:
    if _to_parent:
        _to_parent.write(pickle.dumps((kind, value)))
        _to_parent.flush()


def _exit_with_parent(scratch: str) -> NoReturn:
    os.read(0, 1)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def serve(niceness: int, scratch: str) -> None:
    global _to_parent
    os.nice(niceness)
    # If memory runs out, the kernel should take this process and not the service.
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123
        score.write("1000")
    _to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        try:
            call = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):  # the parent died while it was sending this
            _exit_with_parent(scratch)
        threading.Thread(target=_exit_with_parent, args=(scratch,), daemon=True).start()
        _tell("result", call())
    except (OSError, MemoryError) as error:
        _tell("interrupted", str(error) or "out of memory")
    except Exception as error:
        if not type(error).__module__.endswith(".errors"):
            traceback.print_exc()
        _tell("error", str(error) or type(error).__name__)
    os._exit(0)


if __name__ == "__main__":
    # By its own name, so that `report_progress` in the job sees the same module.
    from service import job

    job.serve(int(sys.argv[1]), sys.argv[2])
