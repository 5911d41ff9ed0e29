"""Two stations on one machine."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent.learning.config import LearningConfig
from agent.learning.job_runner import Cancelled, JobRunner
from agent.learning.training_lock import LOCK_VARIABLE, training_lock
from rig.mosquitto import wait_for


def test_training_waits_for_its_turn_and_other_work_does_not(tmp_path, monkeypatch):
    monkeypatch.setenv(LOCK_VARIABLE, str(tmp_path / "training.lock"))
    runner = JobRunner(LearningConfig(), "north", tmp_path, None, None)
    never, at_once = threading.Event(), threading.Event()
    at_once.set()
    with ThreadPoolExecutor(1) as pool:
        with training_lock() as other_station_takes_it:
            assert other_station_takes_it()
            assert runner.run("checking", os.getppid, never) == os.getpid()
            with pytest.raises(Cancelled):
                runner.train("round 1", os.getppid, at_once)
            training = pool.submit(runner.train, "round 2", os.getppid, never)
            wait_for(lambda: "waiting for another station" in runner.activity)
            assert not training.done()
        assert training.result(120) == os.getpid()
    with training_lock() as other_station_takes_it:
        assert other_station_takes_it()
