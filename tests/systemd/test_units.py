"""The units by systemd's own checks, and what the services do to meet them."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from agent.inspection.loop import InspectionLoop
from agent.run import run
from aggregator.config import AggregatorConfig
from fedaoi.backbone import INSTALLED_FOLDER
from fedaoi.provision.placing import CREDENTIALS
from fedaoi.services import load_either
from models.backbone.weights import FOLDER_VARIABLE
from models.inspector import Inspector
from rig.deployment import in_thread
from rig.mosquitto import wait_for
from service.config import load_config
from tests.support.station import station_config

SYSTEMD = Path(__file__).parents[2] / "systemd"
UNITS = ["fedaoi-agent.service", "fedaoi-agent@.service", "fedaoi-aggregator.service"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("name", UNITS)
def test_a_unit_is_valid_and_hardened(tmp_path, name):
    text = (SYSTEMD / name).read_text()
    unit = tmp_path / name.replace("@", "@north")
    unit.write_text(text.replace("/opt/fedaoi/bin/fedaoi", sys.executable))
    for check in (["verify"], ["security", "--offline=true", "--threshold=25"]):
        result = subprocess.run(["systemd-analyze", *check, unit], capture_output=True, text=True)
        assert (result.returncode, unit.name in result.stderr) == (0, False), result.stderr
    # The installer takes these from the service's group, so each must come as a credential.
    assert all(f"\nLoadCredential={secret}:" in text for secret in CREDENTIALS)


def test_the_unit_the_installer_and_the_doctor_agree_on_where_the_weights_are():
    unit = (SYSTEMD / "fedaoi-agent.service").read_text()
    assert f"\nEnvironment={FOLDER_VARIABLE}={INSTALLED_FOLDER}\n" in unit
    assert f"\nweights={INSTALLED_FOLDER}\n" in (SYSTEMD.parent / "scripts/install").read_text()


def test_the_camera_module_is_loaded_before_its_devices_are_allowed():
    lines = (SYSTEMD / "fedaoi-agent.service").read_text().splitlines()
    wanted = {f"{key}=modprobe@videodev.service" for key in ("Wants", "After")}
    assert wanted | {"DeviceAllow=char-video4linux rw"} <= set(lines)


def test_the_template_differs_from_the_plain_unit_only_in_its_names():
    template = (SYSTEMD / "fedaoi-agent@.service").read_text()
    for own, plain in [("stations/%i/", ""), ("stations/%i", "agent"), ("@%i", ""), (" %i", "")]:
        template = template.replace(own, plain)
    assert template == (SYSTEMD / "fedaoi-agent.service").read_text()


@pytest.mark.parametrize("service", ["agent", "aggregator"])
def test_an_example_config_keeps_its_state_where_the_unit_may_write(service):
    config = load_either(SYSTEMD / f"{service}.example.toml")
    unit = (SYSTEMD / f"fedaoi-{service}.service").read_text()
    assert f"StateDirectory={config.state_dir.relative_to('/var/lib')}\n" in unit


def test_a_secret_named_by_its_file_alone_comes_from_the_credentials(tmp_path, monkeypatch):
    credentials, path = tmp_path / "credentials", tmp_path / "aggregator.toml"
    credentials.mkdir()
    for name, text in {"signing.key": "k", "tls.key": "k", "tls.pem": "c"}.items():
        (credentials / name).write_text(text)
    unit = (SYSTEMD / "fedaoi-aggregator.service").read_text()
    (credentials / "password").write_text(unit.split("SetCredential=password:")[1].split()[0])
    path.write_text(
        """signing_key = "signing.key"
        sites_dir = "sites"
        [broker]
        certificate = "tls.pem"
        key = "other/tls.key"
        username = "aggregator"
        password_file = "password"
        """
    )
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    config = load_config(path, AggregatorConfig)
    assert config.signing_key == credentials / "signing.key"
    assert config.broker.key == tmp_path / "other" / "tls.key"
    assert config.broker.password_file == tmp_path / "password"
    assert config.broker.certificate == tmp_path / "tls.pem"  # a renewal needs no restart


@pytest.mark.parametrize("is_journal", [True, False])
def test_lines_carry_a_priority_only_in_the_journal(tmp_path, is_journal):
    code = """import logging, service.lifecycle as life
life.configure_logging(); logging.warning("a\\nb"); life.print_error("c\\nd")"""
    with (tmp_path / "log").open("w") as log:
        stream = os.fstat(log.fileno()) if is_journal else tmp_path.stat()
        environment = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        subprocess.run([sys.executable, "-c", code], stderr=log, env=environment, check=True)
    ending = "<4>a\n<4>b\n<3>c\n<3>d\n" if is_journal else " WARNING a\nb\nc\nd\n"
    assert (tmp_path / "log").read_text().endswith(ending)


def received(channel):
    messages = []
    with suppress(BlockingIOError):
        while True:
            messages.append(channel.recv(1000))
    return messages


def test_ready_waits_for_the_model_and_the_watchdog_for_the_loop(tmp_path, monkeypatch):
    warming, warm, stuck, turning = (threading.Event() for _ in range(4))
    warm_up, start, problem = Inspector.warm_up, InspectionLoop.start, InspectionLoop.problem
    complaints = []

    def slow_warm_up(inspector):
        warming.set()
        warm.wait()
        warm_up(inspector)

    def brake():
        stuck.set()
        turning.wait()

    def start_with_a_brake(loop):
        loop._between_boards = brake
        start(loop)

    def noting_problem(loop):
        was_stuck, found = stuck.is_set(), problem(loop)
        if was_stuck and found and threading.current_thread().name == "service":
            complaints.append(found)
        return found

    def service(stop):
        threading.current_thread().name = "service"
        run(station_config(tmp_path), stop)

    monkeypatch.setattr(Inspector, "warm_up", slow_warm_up)
    monkeypatch.setattr(InspectionLoop, "start", start_with_a_brake)
    monkeypatch.setattr(InspectionLoop, "problem", noting_problem)
    monkeypatch.setattr("agent.inspection.loop.STALLED_SECONDS", 0.4)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.setblocking(False)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + systemd.getsockname()[1:].decode())
        with in_thread(service):
            try:
                assert warming.wait(120) and received(systemd) == []
                warm.set()
                wait_for(lambda: complaints)
                assert received(systemd)[0].startswith(b"READY=1")
                so_far = len(complaints)
                wait_for(lambda: len(complaints) >= so_far + 2)
                assert received(systemd) == []
                turning.set()
                assert wait_for(lambda: received(systemd))[0] == b"WATCHDOG=1"
            finally:
                warm.set()
                turning.set()
