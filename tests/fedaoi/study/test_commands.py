"""The commands, with real processes."""

import csv
import importlib.util
import ipaddress
import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest

from boards.images import read_image
from fedaoi.study import ray_cluster
from service.lifecycle import lock_state_dir
from tests.support.studies import write_study

needs_ray = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the ray extra")


def test_a_study_writes_its_results_and_does_no_run_twice(tmp_path, boards, fedaoi):
    label = "=<b>$x$</b>"
    settings = {"arms": ["federated", "centralized"], "strategies": [{"label": label}]}
    study = write_study(tmp_path, boards, **settings)
    out = tmp_path / "out"
    results = fedaoi.json("study", study, "--out", out, "--workers", 2)
    assert results == json.loads((out / "results.json").read_text())
    assert [
        (run["arm"], run["strategy"], run["seed"], run["steps"]) for run in results["runs"]
    ] == [
        ("federated", label, 0, 4),
        ("centralized", None, 0, 4),
    ]
    run = results["runs"][0]
    assert 0 < run["map50"] <= 1 and sum(map(sum, run["confusion"][:-1])) == 6
    with (out / "results.csv").open() as file:
        row = next(csv.DictReader(file))
    assert (row["strategy"], float(row["map50"])) == (f"'{label}", round(run["map50"], 4))
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;$x$" in page and label not in page
    assert re.findall(r'(?:src|href)="(\w*)', page) == ["data"] * 4

    with lock_state_dir(out / "runs"):
        assert "another study" in fedaoi.run("study", study, "--out", out, code=2).err
    again = fedaoi.run("study", study, "--out", out, "--arm", "federated")
    assert "1 of 1 runs are done already" in again.err
    assert json.loads((out / "results.json").read_text())["runs"] == [run]


@needs_ray
def test_a_private_ray_does_not_ask_for_cloud_metadata(monkeypatch):
    from ray._common.usage import usage_lib

    asked = []
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: asked.append(1))
    with ray_cluster.private_environment():
        usage_lib.get_cluster_config_to_report(os.path.expanduser("~/ray_bootstrap_config.yaml"))  # noqa: PTH111
        assert not usage_lib.usage_stats_enabled()
    assert not asked


@needs_ray
def test_a_study_with_an_arrival_runs_on_ray_and_stays_on_loopback(tmp_path, boards):
    arrival = {"round": 2, "designs": "design02", "boards": 3}
    study = write_study(tmp_path, boards, arms="federated", arrival=arrival)
    command = [
        "-m",
        "fedaoi",
        "study",
        study,
        "--out",
        tmp_path,
        "--ray",
        "local",
        "--workers",
        "2",
    ]
    addresses, programs = set(), set()
    with psutil.Popen([sys.executable, "-P", *command], stdout=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + 600
        while process.poll() is None:
            if time.monotonic() > deadline:
                process.kill()
            with suppress(psutil.Error):
                for one in [process, *process.children(recursive=True)]:
                    programs.add(one.name())
                    for link in one.net_connections():
                        addresses.update(end.ip for end in (link.laddr, link.raddr) if end)
            time.sleep(0.5)
    assert process.returncode == 0 and "raylet" in programs
    assert addresses
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in addresses)
    results = json.loads((tmp_path / "results.json").read_text())
    control, arrived = results["runs"]
    assert control["before_arrival"] == arrived["before_arrival"]
    assert list(arrived["earlier"]["designs"]) == ["design01"]
    assert list(arrived["newcomer"]["designs"]) == ["design02"]
    assert [line["boards"] for line in results["arrival"][0]["rows"]] == [0, 3]
    assert "Gain at other sites" in (tmp_path / "report.html").read_text()


def test_a_failed_run_is_named_and_the_others_are_still_tried(
    tmp_path, boards, fedaoi, monkeypatch
):
    class Failing(ray_cluster.Job):
        def __init__(self, call):
            super().__init__(partial(os._exit, 9) if call.args[0].arm == "local" else dict)

    monkeypatch.setattr("service.job.Job", Failing)
    study = write_study(tmp_path, boards, arms=["local", "centralized"], partition={"sites": 1})
    assert "2 of 2 runs failed" in fedaoi.run("study", study, "--out", tmp_path, code=2).err
    pooled, local = json.loads((tmp_path / "results.json").read_text())["failed"]
    assert "left no result" in pooled["cause"] and "child process ended" in local["cause"]


def test_partition_writes_lists_that_other_commands_read(tmp_path, boards, fedaoi):
    options = ["--kind", "Classes", "--sites", 3, "--classes-per-site", 1]
    assignment = fedaoi.json("data", "partition", boards, "--out", tmp_path, *options)
    for site in assignment["sites"]:
        found = fedaoi.json("data", "check", boards, "--split", tmp_path / f"{site['name']}.txt")
        assert found["images"] == len(site["images"]) == max(site["classes"].values())
    assert read_image(tmp_path / "partition.png").std() > 10


def test_partition_by_camera_writes_each_sites_set(tmp_path, boards, fedaoi):
    fedaoi.run("data", "partition", boards, "--out", tmp_path, "--kind", "camera", "--size", 3)
    assert fedaoi.json("data", "check", tmp_path / "site-2")["boxes"] == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--kind random", "--kind should be 'iid'"),
        ("--kind dominant --share 80", "--share should be less than or equal to 1"),
        ("--kind subclass --superclass copper", "expected NAME=CLASS,CLASS"),
        ("--kind design --sites 3", "the data has 2"),
    ],
)
def test_partition_refuses_and_writes_nothing(tmp_path, boards, fedaoi, options, cause):
    output = fedaoi.run("data", "partition", boards, "--out", tmp_path, *options.split(), code=2)
    assert cause in output.err and not any(tmp_path.iterdir())
