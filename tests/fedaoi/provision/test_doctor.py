"""`fedaoi doctor` on provisioned machines, each with one real fault."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from agent.capture.config import SourceConfig
from agent.store import Store
from agent.store.opening import open_store
from fedaoi.doctor import checkup
from fedaoi.doctor.broker import check_broker, sign_in_to_fleet
from fedaoi.doctor.camera import check_source
from fedaoi.doctor.disk import check_databases
from fedaoi.doctor.permissions import ServiceUser, check_permissions
from fedaoi.doctor.result import CheckResult
from fedaoi.services import load_either
from models.folder import STARTER
from rig.mosquitto import Mosquitto, wait_for
from service.broker import BrokerConfig
from service.lifecycle import lock_state_dir
from tests.support.camera import StreamCamera, belt
from tests.support.data_commands import Command
from tests.support.federation import needs_mosquitto
from tests.support.station import board_image


@pytest.fixture
def doctor(capsys, monkeypatch):
    """Returns what is not well, by check. Only the test without a config waits for PyTorch."""
    monkeypatch.setattr(checkup, "check_training", lambda: CheckResult("training", "ok", ""))
    monkeypatch.setattr("fedaoi.doctor.broker._REFUSAL_SECONDS", 0.1)

    def run(config, code):
        rows = json.loads(
            Command(capsys).run("doctor", "--config", config, "--json", code=code).out
        )
        assert all(bool(row["remedy"]) == (row["state"] != "ok") for row in rows)
        return {row["check"]: row["found"] for row in rows if row["state"] != "ok"}

    return run


def test_with_no_config_it_checks_the_installation(capsys, monkeypatch):
    monkeypatch.setattr("fedaoi.services.installed_configs", list)
    rows = Command(capsys).json("doctor")
    states = {row["check"]: row["state"] for row in rows}
    assert states == {"disk": "ok", "model": "ok", "backbone": "ok", "training": "ok"}


@needs_mosquitto
def test_it_finds_a_broker_that_is_down_distrusted_or_refusing(fleet, doctor):
    fleet.init("north", "south", "east")
    fleet.provision("revoke", "east")
    north, east = (fleet.folder / "sites" / name / "agent.toml" for name in ("north", "east"))
    assert "Connection refused" in doctor(north, 1)["broker"]
    fleet.start_broker()
    assert doctor(north, 0) == doctor(fleet.folder / "aggregator" / "aggregator.toml", 0) == {}
    assert not (north.parent / "state").exists()
    assert "closed the connection" in doctor(east, 1)["broker"]

    connected = fleet.probe("north")
    with lock_state_dir(north.parent / "state"):
        assert doctor(north, 0) == {}
    connected.publish("fedaoi/up/north/status")
    assert not connected.turned_away

    fleet.provision("renew", "north", "--days", 5)
    assert "expires on" in doctor(north, 0)["certificates"]
    shutil.copy(north.parent / "tls.pem", north.parent / "ca.pem")
    assert "is not trusted" in doctor(north, 1)["broker"]
    for name in ("tls.key", "signing.key"):
        (north.parent / name).write_text("cut short")
    found = doctor(north, 1)
    assert "tls.key" in found["certificates"] and "signing.key" in found["keys"]


@needs_mosquitto
def test_it_finds_a_refused_sign_in(tmp_path):
    with Mosquitto(tmp_path, "allow_anonymous false") as broker:
        config = BrokerConfig(port=broker.port)
        (finding,) = check_broker("broker", config, lambda: sign_in_to_fleet(config, "north"))
    assert (finding.state, "Not authorized" in finding.found) == ("failed", True)


def test_it_reports_a_database_that_is_gone(tmp_path):
    open_store(tmp_path).close()
    (tmp_path / "station.db").unlink()
    (finding,) = check_databases(tmp_path)
    assert (finding.state, "the database is gone" in finding.found) == ("failed", True)


def test_it_reports_every_fault_of_a_station_at_once(tmp_path, doctor):
    Store(tmp_path / "state").close()
    (tmp_path / "state" / "station.db").write_bytes(b"?" * 5000)
    (shutil.copytree(STARTER, tmp_path / "model") / "model.onnx").write_bytes(b"half")
    config = tmp_path / "station.toml"
    config.write_text(
        f"""name = "line-1"
        state_dir = "state"
        model = "model"
        source = {{kind = "usb", device = "{tmp_path}/unplugged"}}
        storage.min_free_mb = 1_000_000_000"""
    )
    found = doctor(config, 1)
    assert found.keys() == {"camera", "disk", "database", "model"}
    assert "unplugged does not exist" in found["camera"] and "model.onnx" in found["model"]


def test_it_takes_a_picture(tmp_path, monkeypatch):
    def check(url, **settings):
        source = SourceConfig(kind="stream", url=url, **settings)
        return check_source(source, ServiceUser(tmp_path), running=False)

    picture = belt(board_image())
    with StreamCamera(picture) as camera:
        size = f"{picture.shape[1]}x{picture.shape[0]}"
        wait_for(lambda: check(camera.url).found.endswith(f"gives {size}"))
        wait_for(lambda: "source.region reaches" in check(camera.url, region=[0, 0, 9999, 9]).found)
    monkeypatch.setattr("fedaoi.doctor.camera.PATIENCE_SECONDS", 0.2)
    finding = check(camera.url.replace("://", "://admin:secret@"))
    assert (finding.state, "secret" in repr(finding)) == ("failed", False)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to look as another user")
def test_under_sudo_it_looks_with_the_eyes_of_the_service():
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), Path(name, "agent.toml")
        folder.chmod(0o755)
        (folder / "state").mkdir()
        shutil.chown(folder / "state", "nobody")
        (folder / "inbox").mkdir(0o700)
        path.write_text(
            'name = "a"\nstate_dir = "state"\nsource = {kind = "folder", path = "inbox"}'
        )
        path.chmod(0o644)
        config, user = load_either(path), ServiceUser(folder / "state")
        assert "nobody may not list" in check_source(config.source, user, running=False).found
        assert check_permissions(path, config, user).found == f"nobody cannot read {folder}/inbox"
        assert os.geteuid() == 0
