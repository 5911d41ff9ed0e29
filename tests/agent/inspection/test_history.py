"""The audit trail, restoring from it, and inspecting a stored board again."""

from rig.mosquitto import wait_for
from tests.support.federation import nudged_starter
from tests.support.plc import MODBUS, Plc
from tests.support.station import board_file, defective, running_station
from tests.support.teaching import add_good, stained, teaching


def newest(running, kind):
    return running.get("/api/changes", kind=kind)["changes"][0]


def again(running, board, recipe):
    route = f"/api/boards/{board['id']}/reinspection"
    running.send("POST", route, recipe=recipe)
    status = wait_for(lambda: not (now := running.get(route))["running"] and now)
    assert not status["problem"]
    return status["board"]


def test_a_verdict_names_its_version_which_can_be_restored_and_run_again(tmp_path):
    with running_station(tmp_path) as running:
        running.send("PUT", "/api/products/default/golden", board_file())
        board = running.inspect(defective())
        stored = running.get(f"/api/boards/{board['id']}")
        running.send("DELETE", "/api/products/default/golden")
        running.pass_everything()
        change = newest(running, "product")
        assert (
            change["author"],
            change["before"]["thresholds"],
            change["after"]["thresholds"]["spur"],
        ) == ("local user", {}, 0.99999)
        running.pass_everything()
        assert (
            running.inspect(defective())["recipe_version"] == change["id"] > board["recipe_version"]
        )

        running.station.learning_port.switch_model(nudged_starter(tmp_path / "new", 1), "round 1")
        assert again(running, board, "now")["verdict"] == "pass"
        then = again(running, board, "then")
        assert (then["model"], then["defects"]) == (board["model"], board["defects"])
        assert running.get(f"/api/boards/{board['id']}") == stored

        running.send("POST", f"/api/changes/{board['recipe_version']}/restore")
        assert running.inspect(defective())["golden"] == board["golden"]


def test_an_earlier_model_comes_back_pinned(tmp_path):
    first = nudged_starter(tmp_path / "first", 1)
    with running_station(tmp_path, model=first.path):
        pass
    for number in (2, 3):
        with running_station(tmp_path, model=nudged_starter(tmp_path / str(number), number).path):
            pass
    with running_station(tmp_path, model=tmp_path / "3") as running:
        *_, oldest = changes = running.get("/api/changes", kind="model")["changes"]
        assert len(changes) == 3
        running.send("POST", f"/api/changes/{oldest['id']}/restore")
        assert running.inspect(defective())["model"] == first.manifest.id
        assert (
            running.get("/api/model")["pinned"]
            and newest(running, "model")["author"] == "local user"
        )
        running.station.store.models.keep_newest(1)
        assert "no longer kept" in running.refusal(
            "POST", f"/api/changes/{changes[1]['id']}/restore"
        )


def test_an_earlier_reference_is_taught_again_from_the_same_boards(taught_folder, prompt_teaching):
    with running_station(taught_folder) as running:
        board = running.inspect(stained())
        for one in teaching(running)["good_boards"][:2]:
            running.send("DELETE", f"/api/products/default/good-boards/{one['sha256']}")
        add_good(running, board_file(200))
        assert teaching(running)["reference"]["id"] != board["reference"]
        wait_for(lambda: len(list((taught_folder / "state/references").glob("*.reference"))) == 1)

        then = again(running, board, "then")
        assert (then["reference"], then["defects"]) == (board["reference"], board["defects"])
        running.send("POST", f"/api/changes/{board['recipe_version']}/restore")
        assert teaching(running)["reference"]["id"] == board["reference"]
        assert running.inspect(stained())["defects"] == board["defects"]


def test_a_removed_product_and_an_activation_are_taken_back(tmp_path):
    with running_station(tmp_path) as running:
        running.send("PUT", "/api/products/relay", {"scale": 0.5})
        running.send("POST", "/api/products/relay/activate")
        running.send(
            "POST", f"/api/changes/{newest(running, 'active')['id']}/restore", state="before"
        )
        running.send("DELETE", "/api/products/relay")
        removal = f"/api/changes/{newest(running, 'product')['id']}/restore"
        assert "there was none after" in running.refusal("POST", removal)
        running.send("POST", removal, state="before")
        assert running.station.products.get("relay").scale == 0.5


def test_shadow_mode_is_switched_at_once_and_lasts_until_the_config_is_edited(tmp_path):
    with running_station(tmp_path, modbus=MODBUS) as running, Plc(running.modbus_port) as plc:
        running.send("PUT", "/api/shadow", {"shadow": True})
        assert not running.inspect(defective())["rejected"]
        assert (plc.read()["shadow"], plc.read()["accept"]) == (1, 1)
    for configured, expected in [(False, True), (True, True), (False, False)]:
        with running_station(tmp_path, shadow=configured) as running:
            assert running.inspect(defective())["shadow"] == expected
            authors = [
                one["author"] for one in running.get("/api/changes", kind="shadow")["changes"]
            ]
    assert authors == ["the config file", "the config file", "local user"]
