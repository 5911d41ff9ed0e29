import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from boards.boxes import Boxes
from boards.errors import DataError
from boards.samples import Sample
from fedaoi.demo.supply import partitioned_supply

DEMO = [sys.executable, "-P", "-m", "fedaoi", "demo"]


def test_a_name_spreads_and_a_round_runs_through_real_processes(tmp_path, backbone):
    arguments = [
        "--secure",
        "--rounds",
        "1",
        "--steps",
        "5",
        "--json",
        "--keep",
        tmp_path / "state",
    ]
    done = subprocess.run([*DEMO, *arguments], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert (summary["rounds"], summary["secure"]) == (1, True)
    assert min(summary["map50_before"], summary["map50_after"]) > 0.5
    assert [agent["boards_inspected"] > 0 for agent in summary["agents"]] == [True] * 3
    assert "first alert" in done.stderr
    assert (summary["teaching"]["shown"], summary["teaching"]["taught_from"]) == (True, 16)
    faults = summary["teaching"]["faults"]
    assert ("fail", ["unknown"]) in [(fault["verdict"], fault["labels"]) for fault in faults]
    assert set(summary["new_fault"]["named"]) == {"line-2", "line-3"}
    assert min(summary["new_fault"]["named"].values()) > 0.5
    assert all(agent["model_after"] != agent["model_before"] for agent in summary["agents"])
    # Five steps may or may not make a better detector.
    assert "Round 1: released" in done.stderr or "Round 1: refused" in done.stderr
    assert "Round 2" not in done.stderr


@pytest.mark.parametrize(("ending", "weights"), [(signal.SIGINT, False), (signal.SIGKILL, True)])
def test_no_process_outlives_the_demo_with_or_without_weights(tmp_path, backbone, ending, weights):
    offline = {
        "HF_HUB_OFFLINE": "1",
        "FEDAOI_BACKBONE": str(backbone.parent if weights else tmp_path),
    }
    at_work = "from 16 good boards" if weights else "A script labels"
    command = [*DEMO, "--agents", "1", "--keep", tmp_path / "state"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | offline
    ) as demo:
        said = "".join(itertools.takewhile(lambda line: at_work not in line, demo.stderr))
        assert ("Left out: catching a fault" in said) != weights
        children = psutil.Process(demo.pid).children(recursive=True)
        demo.send_signal(ending)
        assert demo.wait(60) == (0 if ending == signal.SIGINT else -ending)
    assert len(children) >= 3
    left = psutil.wait_procs(children, timeout=20)[1]
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []


def test_no_agent_sees_a_test_board_or_anothers():
    samples = [Sample(Path(f"{n}.jpg"), Boxes.of()) for n in range(50)]
    supply = partitioned_supply(samples, sites=2, seed=0, with_golden=False)
    seen = [{next(site.boards)[0] for _ in range(100)} for site in supply.sites]
    groups = [*seen, set(supply.test_boards())]
    assert [len(group) for group in groups] == [20, 20, 10]
    assert set().union(*groups) == set(samples)
    with pytest.raises(DataError, match="at least 5"):
        partitioned_supply(samples, sites=11, seed=0, with_golden=False)
