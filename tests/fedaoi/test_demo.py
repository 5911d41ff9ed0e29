import json
import os
import re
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


def offline_with(weights_folder):
    return os.environ | {"HF_HUB_OFFLINE": "1", "FEDAOI_BACKBONE": str(weights_folder)}


def said_until(words, ending, options, weights_folder):
    """Run the demo until it says the words, end it by a signal, and check that nothing is left."""
    environment, lines = offline_with(weights_folder), []
    with subprocess.Popen(
        [*DEMO, *options], stderr=subprocess.PIPE, text=True, env=environment
    ) as demo:
        while (line := demo.stderr.readline()) and words not in line:
            lines.append(line)
        assert line, "".join(lines)
        children = psutil.Process(demo.pid).children(recursive=True)
        demo.send_signal(ending)
        assert demo.wait(60) == (0 if ending == signal.SIGINT else -ending)
    assert len(children) >= 3
    left = psutil.wait_procs(children, timeout=20)[1]
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []
    return "".join([*lines, line])


def test_a_fault_that_one_line_names_is_called_by_name_at_another(tmp_path, backbone):
    options = ["--keep", tmp_path / "state"]
    said = said_until("never labelled a stain", signal.SIGKILL, options, backbone.parent)
    assert int(re.search(r"(\d+) fail as unknown", said)[1]) > 15
    shown, named = re.search(r"Of (\d+), it stops \d+ and calls (\d+) by name", said).groups()
    assert int(named) >= int(shown) / 2


def test_with_no_weights_the_story_is_left_out_and_ctrl_c_ends_all(tmp_path):
    options = ["--agents", "1", "--keep", tmp_path / "state"]
    said = said_until("A script labels", signal.SIGINT, options, tmp_path)
    assert "Left out: catching a fault" in said


def test_a_secure_round_runs_through_real_processes(tmp_path):
    options = ["--secure", "--rounds", "1", "--steps", "5", "--json", "--keep", tmp_path / "state"]
    done = subprocess.run(
        [*DEMO, *options], capture_output=True, text=True, timeout=600, env=offline_with(tmp_path)
    )
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert (summary["rounds"], summary["secure"], summary["teaching"]["shown"]) == (1, True, False)
    assert min(summary["map50_before"], summary["map50_after"]) > 0.5
    assert [agent["boards_inspected"] > 0 for agent in summary["agents"]] == [True] * 3
    assert "first alert" in done.stderr
    # Five steps may or may not make a better detector.
    assert "Round 1: released" in done.stderr or "Round 1: refused" in done.stderr
    assert "Round 2" not in done.stderr


def test_no_agent_sees_a_test_board_or_anothers():
    samples = [Sample(Path(f"{n}.jpg"), Boxes.of()) for n in range(50)]
    supply = partitioned_supply(samples, sites=2, seed=0, with_golden=False)
    seen = [{next(site.boards)[0] for _ in range(100)} for site in supply.sites]
    groups = [*seen, set(supply.test_boards())]
    assert [len(group) for group in groups] == [20, 20, 10]
    assert set().union(*groups) == set(samples)
    with pytest.raises(DataError, match="at least 5"):
        partitioned_supply(samples, sites=11, seed=0, with_golden=False)
