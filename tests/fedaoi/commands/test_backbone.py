"""`fedaoi backbone`, and what the doctor says of the weights."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save

from agent.store import Store
from agent.store.products import Product
from fedaoi.doctor.backbone import check_station_backbone
from fedaoi.doctor.permissions import ServiceUser
from fileio.hashing import file_hash
from models.backbone.weights import BACKBONE, REVISION, WEIGHTS_FILE, find_backbone
from tests.support.data_commands import Command
from tests.support.label_sets import put
from tests.support.station import station_config


@pytest.fixture(autouse=True)
def _no_folder_in_use(monkeypatch, tmp_path):
    monkeypatch.delenv("FEDAOI_BACKBONE", raising=False)
    monkeypatch.setattr("fedaoi.backbone.INSTALLED_FOLDER", tmp_path / "installed")


def offline(tmp_path, *arguments, **variables):
    """The command on a machine whose cache is empty, and that may not go online."""
    empty = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-P", "-m", "fedaoi", "backbone", *arguments]
    return subprocess.run(
        command, env=os.environ | empty | variables, capture_output=True, text=True
    )


def test_a_folder_carries_the_weights_to_a_plant_with_no_network(backbone, tmp_path, capsys):
    stick, plant = tmp_path / "stick", tmp_path / "plant"
    said = Command(capsys).run("backbone", "--out", stick).out
    assert (
        said == f"{BACKBONE} ({backbone.stat().st_size / 1e6:.0f} MB, Apache-2.0) is in {stick}\n"
    )
    done = offline(tmp_path, "--out", plant, "--json", FEDAOI_BACKBONE=str(stick))
    assert (json.loads(done.stdout)["folder"], done.stderr) == (str(plant), "")
    assert find_backbone(plant).read_bytes() == backbone.read_bytes()
    assert find_backbone(plant).stat().st_mode & 0o777 == 0o644


def test_the_pinned_commit_is_used_when_the_main_branch_has_moved_on(backbone, tmp_path):
    cached = tmp_path / "cache" / f"models--{BACKBONE.replace('/', '--')}"
    put(cached / "refs/main", later := "f" * 40)
    put(cached / "snapshots" / later / WEIGHTS_FILE, save({"other": np.zeros(1)}))
    put(cached / "snapshots" / REVISION / WEIGHTS_FILE, backbone.read_bytes())
    assert offline(tmp_path, "--out", tmp_path / "stick").returncode == 0
    assert file_hash(tmp_path / "stick" / WEIGHTS_FILE) == file_hash(backbone)


def test_with_no_network_it_says_how_to_get_them(tmp_path):
    done = offline(tmp_path, "--out", tmp_path / "stick")
    assert (done.returncode, done.stdout) == (2, "")
    assert "could not be downloaded" in done.stderr and "--out" in done.stderr
    assert not (tmp_path / "stick").exists()


def test_an_installed_station_gets_them_and_a_damaged_copy_is_replaced(backbone, tmp_path, capsys):
    (installed := tmp_path / "installed").mkdir()
    (installed / "model.safetensors").write_bytes(backbone.read_bytes()[:1_000_000])
    assert Command(capsys).json("backbone")["folder"] == str(installed)
    assert find_backbone(installed).read_bytes() == backbone.read_bytes()


def test_the_doctor_fails_only_when_a_product_needs_the_weights(backbone, tmp_path):
    folder = tmp_path / "weights"
    config = station_config(tmp_path, inspection={"backbone": folder})

    def check():
        return check_station_backbone(tmp_path / "a.toml", config, ServiceUser(config.state_dir))

    assert (check().state, f"fedaoi backbone --out {folder}" in check().found) == ("ok", True)
    config.state_dir.mkdir()
    store = Store(config.state_dir)
    store.products.save(Product("relay", from_good_boards=True))
    store.close()
    assert (check().state, "relay cannot be taught" in check().found) == ("failed", True)
    folder.mkdir()
    (folder / "model.safetensors").write_bytes(backbone.read_bytes()[:1_000_000])
    assert (check().state, "is damaged" in check().found) == ("failed", True)
    (folder / "model.safetensors").write_bytes(backbone.read_bytes())
    assert (check().state, check().found) == ("ok", f"{BACKBONE} is in {folder}")
