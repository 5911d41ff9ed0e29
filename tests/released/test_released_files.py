"""The formats that the first release did not have, as each later one wrote them."""

from contextlib import closing

import pytest

from agent.learning.config import PrivacyConfig
from agent.learning.privacy_budget import PrivacyBudget
from agent.store import Store
from fedaoi.backup.restoring import restore
from fedaoi.provision.request import SigningRequest
from models.folder import ModelFolder
from models.framing import ONE_PASS
from rig.line import specimen
from rig.mosquitto import wait_for
from tests.released.releases import FOR_EVER, RELEASES, unpack_state
from tests.support.panels import panel, png, side
from tests.support.station import running_station, station_config


@pytest.fixture(scope="module", params=RELEASES[1:], ids=lambda path: path.name)
def released(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    return folder, unpack_state(request.param, folder)


@pytest.fixture
def files(released):
    return released[0] / "files"


def test_a_one_pass_model_keeps_its_framing(files):
    (folder,) = files.glob("*-model")
    assert ModelFolder.open(folder).manifest.framing == ONE_PASS


def test_a_signing_request_still_verifies(files):
    assert SigningRequest.read(files / "rival" / "rival.request").name == "rival"


def test_a_spent_privacy_budget_stays_spent(released, files):
    now, then = PrivacyBudget(PrivacyConfig(epsilon=8), files).report(), released[1]
    assert now["updates"] == 1
    assert now["epsilon_spent"] == pytest.approx(then["privacy_budget"]["epsilon_spent"], rel=0.01)


def test_a_backup_restores_every_board(released, files, tmp_path):
    config = station_config(tmp_path, name="line")
    restore(config, files / "station.backup")
    with closing(Store(config.state_dir)) as store:
        for board in released[1]["boards"]:
            assert store.boards.get(board["id"]).uid == board["uid"]


def test_a_product_file_imports_and_judges_a_panel(files, tmp_path):
    with running_station(tmp_path) as running:
        running.send("PUT", "/api/product-file", (files / "panel.fedaoi-product").read_bytes())
        running.send("POST", "/api/products/panel/activate")
        running.inspect(png(panel(faulty={5: side(defects=4)[0]})[0]))
        boards = running.boards()
    assert [board["verdict"] for board in boards] == ["pass"] * 4 + ["fail", "pass"]
    assert {defect["designator"] for defect in boards[4]["defects"]} <= {"R7", "U1"}


def test_a_reference_judges_until_its_product_is_taught_again(released, tmp_path, backbone):
    state = {"state_dir": released[0] / "station", "storage": FOR_EVER | {"min_free_mb": 0}}
    (then,) = (one for one in released[1]["products"]["products"] if one["name"] == "taught")
    weights = tmp_path / "weights"

    def verdicts():
        boards = [running.inspect(specimen(number).data) for number in (0, 1)]
        return [(board["verdict"], board["reference"]) for board in boards]

    # Teaching waits for the weights, so the earlier reference is sure to be the one in use.
    with running_station(tmp_path, inspection={"backbone": weights}, **state) as running:
        running.send("POST", "/api/products/taught/activate")
        assert verdicts() == [("pass", then["reference"]), ("fail", then["reference"])]
        route = "/api/products/taught/teaching"
        is_of_todays_method = running.get(route)["state"] == "taught"
        weights.symlink_to(backbone.parent)
        now = wait_for(lambda: (one := running.get(route))["state"] == "taught" and one, 120)
        assert (now["reference"]["id"] == then["reference"]) == is_of_todays_method
        assert verdicts() == [("pass", now["reference"]["id"]), ("fail", now["reference"]["id"])]
