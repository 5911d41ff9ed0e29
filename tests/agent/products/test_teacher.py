"""A real station, taught in real child processes from drawn boards."""

import csv
import io
import shutil

import pytest
from pymodbus.client import ModbusTcpClient

from agent.outputs.modbus import Register
from agent.store.references import reference_path
from boards.images import decode_image, encode_image, size_of
from boards.synthetic import Design, Look, render
from fedaoi.backup import making
from fedaoi.backup.restoring import restore
from rig.mosquitto import free_port, wait_for
from tests.support.federation import nudged_starter
from tests.support.station import (
    SIZE_WH,
    board_file,
    board_image,
    defective,
    running_station,
    station_config,
)
from tests.support.teaching import (
    GOOD,
    GOOD_SEEDS,
    add_good,
    covers_stain,
    stained,
    teach,
    teaching,
)

PRODUCT = "/api/products/default"
pytestmark = pytest.mark.usefixtures("prompt_teaching")


def other_product(seed):
    return encode_image(render(Design.random(77, SIZE_WH), Look.random(1), seed)[0])


@pytest.fixture
def running(taught_folder):
    with running_station(taught_folder) as running:
        yield running


def test_a_fault_with_no_class_goes_wherever_a_defect_goes(taught_folder):
    modbus = {"port": 0, "allow": ["127.0.0.1"]}
    with running_station(taught_folder, modbus=modbus, mqtt={"port": free_port()}) as running:
        version = teaching(running)["reference"]["id"]
        good = running.inspect(GOOD)
        assert (good["verdict"], good["reference"]) == ("pass", version)
        boards = [running.inspect(stained(seed)) for seed in range(3)]
        for board in boards:
            (defect,) = board["defects"]
            assert (board["verdict"], defect["label"]) == ("fail", "unknown")
            assert covers_stain(defect)

        with ModbusTcpClient("127.0.0.1", port=running.modbus_port) as plc:
            assert plc.read_holding_registers(Register.ACCEPT, count=3).registers == [0, 2, 1]
        _, result = running.station.store.outbox.after(0, 9)[-1]
        assert f'"reference": "{version}"' in result.payload
        assert '"label": "unknown"' in result.payload
        assert len(running.boards(label="unknown")) == 3
        rows = list(csv.DictReader(io.StringIO(running.http.get("/api/boards.csv").text)))
        assert (rows[0]["classes"], rows[0]["reference"]) == ("unknown:1", version)
        assert 'fedaoi_defects_total{class="unknown"} 3.0' in running.http.get("/metrics").text
        assert running.get("/api/quality")["pareto"] == [{"label": "unknown", "calls": 3}]
        assert sum(cell["calls"] for cell in running.get("/api/quality/heat")["cells"]) == 3
        wait_for(lambda: "Repeating defect: unknown" in running.alarms().get("repeat", ""))

        # Confirmed, it trains nothing. Named, it trains that class. Cleared, it is background.
        (call,) = boards[1]["defects"]
        for board, boxes in zip(
            boards, (boards[0]["defects"], [call | {"label": "spur"}], []), strict=True
        ):
            running.label(board, boxes).raise_for_status()
        trained = [
            board.sample.boxes.labels for board in running.station.learning_port.labelled_boards()
        ]
        assert trained == [("spur",), ()]


def test_sensitivity_and_zones_apply_without_teaching_again(running):
    before = running.inspect(stained())
    running.http.put(PRODUCT, json={"false_rejects": 0.1}).raise_for_status()
    assert running.inspect(stained())["thresholds"]["unknown"] < before["thresholds"]["unknown"]
    running.http.put(PRODUCT, json={"ignore": [[190, 110, 310, 230]]}).raise_for_status()
    board = running.inspect(stained())
    assert (board["verdict"], board["reference"]) == ("pass", before["reference"])
    now = running.get(f"{PRODUCT}/teaching")
    assert (now["state"], now["product"]["false_rejects"]) == ("taught", 0.1)


def test_a_false_call_that_is_added_does_not_return_until_it_is_labelled_defective(running):
    board = running.inspect(stained())
    revision = running.label(board, []).json()["revision"]
    assert running.http.post(f"{PRODUCT}/good-boards?board={board['id']}").json()["added"]
    version = teaching(running)["reference"]["id"]
    again = running.inspect(stained())
    assert (again["verdict"], again["reference"]) == ("pass", version)

    running.label(board | {"revision": revision}, board["defects"]).raise_for_status()
    assert len(teaching(running)["good_boards"]) == len(GOOD_SEEDS)
    assert running.inspect(stained())["verdict"] == "fail"
    refused = running.http.post(f"{PRODUCT}/good-boards?board={board['id']}")
    assert (refused.status_code, "labelled defective" in refused.text) == (422, True)

    versions = {one["id"]: one for one in running.get(f"{PRODUCT}/references")["references"]}
    assert board["serial"] in [one["name"] for one in versions[version]["boards"]]
    state_dir = running.station.config.state_dir
    wait_for(lambda: not reference_path(state_dir, version).exists())


def test_a_damaged_reference_is_an_error_until_it_is_taught_again(taught_folder, backbone):
    (path,) = (taught_folder / "state" / "references").glob("*.reference")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)
    weights = taught_folder / "weights"
    with running_station(taught_folder, inspection={"threads": 1, "backbone": weights}) as running:
        board = running.inspect(GOOD)
        assert (board["verdict"], board["has_image"]) == ("error", True)
        assert "lost or damaged" in board["reason"]
        assert "fedaoi backbone" in teaching(running, "failed")["problem"]
        wait_for(lambda: "fedaoi backbone" in running.alarms().get("teaching", ""))

        weights.symlink_to(backbone.parent)
        running.http.post(f"{PRODUCT}/teaching").raise_for_status()
        teaching(running)
        assert running.inspect(GOOD)["verdict"] == "pass"
        wait_for(lambda: "teaching" not in running.alarms())


def test_without_weights_a_golden_board_works_on_and_teaching_outlives_a_restart(tmp_path):
    no_weights = {"threads": 1, "backbone": tmp_path / "nowhere"}
    with running_station(tmp_path, inspection=no_weights) as running:
        golden = running.http.put(f"{PRODUCT}/golden", content=board_file(9)).json()["golden"]
        running.http.put(PRODUCT, json={"ignore": [[190, 110, 310, 230]]})
        assert running.http.post(f"{PRODUCT}/good-boards?golden=true").json() == {"added": True}
        teaching(running, "failed")
        board = running.inspect(board_file(1))
        assert (board["verdict"], board["golden"], board["reference"]) == ("pass", golden, None)
        assert running.inspect(defective())["verdict"] == "fail"

        # With neither a golden board nor a reference, the model alone must not pass a board.
        running.http.put("/api/products/new", json={})
        add_good(running, board_file(9), product="new")
        board = running.inspect(board_file(1), product="new")
        assert (board["verdict"], "not taught" in board["reason"]) == ("error", True)
        running.http.delete("/api/products/new/good-boards").raise_for_status()
        assert running.inspect(board_file(1), product="new")["verdict"] == "pass"

    with running_station(tmp_path) as running:
        now = teaching(running)
        assert [board["name"] for board in now["good_boards"]] == ["golden board"]
        assert now["product"]["ignore"] == [[190, 110, 310, 230]]

        # Its only good board proves defective: the reference goes, and nothing passes.
        board = running.inspect(board_file(9))
        running.label(board, [{"label": "spur", "xyxy": [1, 1, 9, 9]}]).raise_for_status()
        wait_for(lambda: running.get(f"{PRODUCT}/teaching")["reference"] is None)
        assert running.inspect(board_file(1))["verdict"] == "error"


@pytest.mark.parametrize(("most_delay", "references"), [(600, 1), (0, 2)])
def test_a_run_that_has_just_begun_gives_way_to_more_boards_but_not_for_ever(
    tmp_path, monkeypatch, most_delay, references
):
    with running_station(tmp_path) as running:
        monkeypatch.setattr("agent.products.teacher.DEBOUNCE_SECONDS", 600)
        monkeypatch.setattr("agent.products.teacher._MOST_DELAY_SECONDS", most_delay)
        add_good(running, GOOD).raise_for_status()
        teaching(running, "teaching")
        teach(running, GOOD_SEEDS[1:2])
        assert len(running.get(f"{PRODUCT}/references")["references"]) == references


def test_a_new_model_is_taught_while_the_old_reference_inspects(running, tmp_path):
    old = teaching(running)["reference"]["id"]
    model = nudged_starter(tmp_path / "model", 1)
    running.station.learning_port.switch_model(model)
    teaching(running, "teaching")
    board = running.inspect(stained())
    assert (board["verdict"], board["reference"]) == ("fail", old)
    teaching(running)
    assert running.get(f"{PRODUCT}/references")["references"][0]["model"] == model.manifest.id


def test_zones_and_outline_are_cleared_when_the_boards_are_of_another_product(running):
    running.http.put(PRODUCT, json={"ignore": [[10, 10, 60, 60]]})
    old = teaching(running)["good_boards"]
    with running.station.products.editing:  # so that no teaching sees the two products mixed
        for seed in range(2):
            running.station.good_boards.add("default", other_product(seed), f"{seed}.jpg", "ana")
        for board in old:
            running.station.good_boards.remove("default", board["sha256"])
    product = teaching(running)["product"]
    assert (product["ignore"], "were cleared" in product["notice"]) == ([], True)
    assert running.inspect(GOOD)["verdict"] != "pass"
    assert running.http.put(PRODUCT, json={}).json()["notice"] == ""


def test_bad_requests_are_refused_with_their_cause_and_change_nothing(running):
    before, http = teaching(running), running.http
    dark = encode_image(board_image() * 0)
    for reply, cause in [
        (add_good(running, b"text", "notes.txt"), "notes.txt: not a whole"),
        (add_good(running, board_file(1)[:900], "cut.jpg"), "cut.jpg: the JPEG is truncated"),
        (add_good(running, dark, "dark.jpg"), "dark.jpg: the image is blank"),
        (add_good(running, board_file(1), product="q"), "no product is called q"),
        (http.post(f"{PRODUCT}/good-boards"), "no live picture"),
        (http.post(f"{PRODUCT}/good-boards?board=99"), "no board 99"),
        (http.post(f"{PRODUCT}/good-boards?golden=true"), "no photograph"),
        (http.delete(f"{PRODUCT}/good-boards/abc"), "no such good board"),
        (http.put(f"{PRODUCT}/golden", content=board_file(1)), "remove those first"),
        (http.put(f"{PRODUCT}/outline", json={"corners": [[0, 0], [9, 9]]}), "at least 3"),
        (http.put(f"{PRODUCT}/outline", json={"corners": [[0, 0]] * 3}), "almost none"),
        (http.put(PRODUCT, json={"false_rejects": 0.99}), "false_rejects"),
    ]:
        assert reply.is_client_error, cause
        assert cause in reply.json()["detail"]
    assert add_good(running, GOOD).json() == {"added": False}
    assert running.get(f"{PRODUCT}/teaching") == before


def test_good_boards_are_cut_to_the_region_that_the_line_sees(tmp_path):
    settings = {"source": {"region": [20, 10, 400, 300]}, "inspection": {"backbone": tmp_path}}
    with running_station(tmp_path, **settings) as running:
        add_good(running, board_file(1)).raise_for_status()
        board = running.inspect(board_file(1))
        again = running.http.post(f"{PRODUCT}/good-boards?board={board['id']}")
        assert again.json() == {"added": False}
        (good,) = running.get(f"{PRODUCT}/teaching")["good_boards"]
        data = running.http.get(f"{PRODUCT}/good-boards/{good['sha256']}").content
        assert size_of(decode_image(data, "good")) == (400, 300)


def test_a_backup_restores_a_taught_product_on_a_machine_without_weights(running, tmp_path):
    before, verdict = teaching(running), running.inspect(stained())
    making.back_up(running.station.config, tmp_path / "backup.zip", labelled_only=True)
    restore(station_config(tmp_path / "new"), tmp_path / "backup.zip")
    no_weights = {"threads": 1, "runtime": "onnxruntime", "backbone": tmp_path / "nowhere"}
    with running_station(tmp_path / "new", inspection=no_weights) as restored:
        assert teaching(restored) | {"weights_problem": ""} == before
        assert restored.inspect(stained())["defects"] == verdict["defects"]
        first = f"{PRODUCT}/good-boards/{before['good_boards'][0]['sha256']}"
        assert restored.http.get(first).content == GOOD
        assert restored.http.get(f"{PRODUCT}/variation").is_success


def test_a_backup_takes_the_reference_that_replaced_one_meanwhile(running, tmp_path, monkeypatch):
    stage, state_dir = making._stage, running.station.config.state_dir
    old = reference_path(state_dir, teaching(running)["reference"]["id"])

    def teach_then_stage(folder, staged):
        if folder == old.parent and old.exists():
            teach(running, [1])
            wait_for(lambda: not old.exists())
        stage(folder, staged)

    monkeypatch.setattr(making, "_stage", teach_then_stage)
    making.back_up(running.station.config, tmp_path / "backup.zip")
    shutil.unpack_archive(tmp_path / "backup.zip", tmp_path / "new")
    with running_station(tmp_path / "new") as restored:
        board = restored.inspect(GOOD)
    assert (board["verdict"], board["reference"]) == ("pass", teaching(running)["reference"]["id"])
