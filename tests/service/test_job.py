import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from service.job import (
    Job,
    JobCancelled,
    JobFailed,
    JobInterrupted,
    JobStatus,
    Worker,
    report_progress,
)


def test_a_job_runs_elsewhere_at_low_priority_and_its_printing_is_harmless():
    jobs = [Job(os.getpid), Job(partial(os.nice, 0), niceness=5), Job(partial(print, "noise"))]
    assert jobs[0].result() != os.getpid()
    assert jobs[1].result() == min(19, os.nice(0) + 5)
    assert jobs[2].result() is None


def test_progress_reaches_the_parent():
    job = Job(partial(report_progress, "half"))
    assert (job.result(), job.progress) == (None, "half")


def test_a_worker_keeps_only_its_last_job_and_says_how_that_stands():
    worker = Worker()
    assert worker.status() is None
    slow = worker.start("slow", partial(time.sleep, 600))
    assert worker.status() == JobStatus("slow", running=True)
    worker.start("quick", partial(int, "7")).wait()
    assert slow.wait(0) and worker.status() == JobStatus("quick", running=False, result=7)
    worker.start("wrong", partial(int, "seven")).wait()
    assert "invalid literal" in worker.status().problem
    worker.cancel()
    assert worker.status() is None


def test_a_workers_runs_take_turns_and_end_when_they_are_not_wanted():
    worker = Worker()
    with pytest.raises(JobCancelled):
        worker.run("slow", partial(time.sleep, 600), unless=lambda: True)
    assert worker.status() is None
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda text: worker.run(text, partial(int, text), lambda: False), "12")
        assert list(results) == [1, 2]


def test_an_error_a_crash_and_a_cancellation_are_told_apart():
    with pytest.raises(JobFailed, match="invalid literal"):
        Job(partial(int, "seven")).result()
    with pytest.raises(JobInterrupted, match="status -9"):
        Job(partial(signal.raise_signal, signal.SIGKILL)).result()
    with pytest.raises(JobInterrupted, match="No space left"):
        Job(partial(Path("/dev/full").write_bytes, b"weights")).result()
    job = Job(partial(time.sleep, 600))
    assert not job.wait(0.1)
    job.cancel()
    with pytest.raises(JobInterrupted):
        job.result()


@pytest.mark.parametrize(
    ("limit", "hang"),
    [
        ("IDLE_SECONDS", partial(time.sleep, 600)),
        ("IDLE_SECONDS", partial(signal.raise_signal, signal.SIGSTOP)),
        ("SILENT_SECONDS", partial(sum, range(10**15))),
    ],
)
def test_a_child_that_hangs_is_stopped(monkeypatch, limit, hang):
    monkeypatch.setattr("service.job.IDLE_SECONDS", 20)
    monkeypatch.setattr(f"service.job.{limit}", 1)
    with pytest.raises(JobInterrupted, match="no progress"):
        Job(hang).result()


def test_a_child_that_reports_progress_may_take_its_time(monkeypatch):
    monkeypatch.setattr("service.job.IDLE_SECONDS", 2)
    steps = (
        "import time, service.job as j\nfor n in range(30): j.report_progress(n); time.sleep(.1)"
    )
    assert Job(partial(exec, steps)).result() is None


def test_a_job_leaves_no_temporary_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    left = Path(Job(partial(tempfile.mkdtemp)).result())
    assert left.is_relative_to(tmp_path) and list(tmp_path.iterdir()) == []


def test_a_child_whose_parent_died_in_mid_request_tidies_up_and_leaves_quietly(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "service.job", "0", scratch]
    child = subprocess.run(command, input=pickle.dumps(os.getpid)[:-3], capture_output=True)
    assert (child.stderr, scratch.exists()) == (b"", False)
