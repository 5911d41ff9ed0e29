import csv
import io
import shutil
import threading

import numpy as np
import pytest

from boards.images import decode_image, encode_image
from boards.synthetic import Design, Look, render
from models.folder import STARTER, ModelFolder
from rig.mosquitto import wait_for
from tests.support.station import board_file, board_image, defective, running_station

BOX = {"label": "spur", "xyxy": [1, 1, 12, 12]}


@pytest.fixture
def running(tmp_path):
    with running_station(tmp_path) as running:
        yield running


def test_a_verdict_records_what_made_it(running):
    running.http.put("/api/products/Mk 2", json={"scale": 1, "thresholds": {"spur": 0.77}})
    golden = running.http.put("/api/products/Mk 2/golden", content=board_file(9)).json()["golden"]
    running.http.post("/api/products/Mk 2/activate")
    board = running.get(f"/api/boards/{running.inspect(defective())['id']}")
    assert (board["verdict"], board["product"], board["golden"]) == ("fail", "Mk 2", golden)
    assert board["model"] == ModelFolder.open(STARTER).manifest.id
    assert board["thresholds"]["spur"] == 0.77
    assert running.http.get(f"/api/boards/{board['id']}/image").content == defective()
    assert running.http.get(f"/api/boards/{board['id']}/golden").content == board_file(9)

    zones = [np.add(defect["xyxy"], [-30, -30, 30, 30]).tolist() for defect in board["defects"]]
    running.http.put("/api/products/Mk 2", json={"ignore": zones}).raise_for_status()
    assert running.inspect(defective())["verdict"] == "pass"
    other_product = render(Design.random(77, (480, 360)), Look.random(1), 0)[0]
    running.http.put("/api/products/Mk 2", json={})
    assert running.inspect(encode_image(other_product))["verdict"] != "pass"


def test_what_cannot_be_inspected_is_an_error_with_its_cause(running):
    dark = encode_image(np.zeros((200, 200, 3), np.uint8))
    for data, cause in [(b"", "empty"), (defective()[:900], "truncated"), (dark, "light off")]:
        board = running.inspect(data)
        assert (board["verdict"], board["rejected"]) == ("error", True)
        assert cause in board["reason"]
    assert len(running.get("/api/alerts")["alerts"]) == 3
    wait_for(lambda: "errors" in running.alarms())
    assert 'fedaoi_boards_total{verdict="error"} 3.0' in running.http.get("/metrics").text


def test_a_sixteen_bit_tiff_reaches_the_browser_as_it_was_inspected(running):
    grey = board_image()[..., 1]
    board = running.inspect(encode_image(grey.astype(np.uint16) * 257, ".tif"))
    shown = decode_image(running.http.get(f"/api/boards/{board['id']}/image").content, "shown")
    assert np.abs(shown[..., 1].astype(int) - grey).mean() < 3


def deep(image, bits, light=1.0):
    values = (image @ (0.114, 0.587, 0.299) / 255 * (2**bits - 1) * light).astype(np.uint16)
    return encode_image(values, ".png")


@pytest.mark.parametrize("told_by", ["the setting", "the golden board", "an earlier frame"])
def test_a_dim_deep_frame_is_not_stretched_until_it_looks_lit(tmp_path, told_by):
    source = {"bit_depth": 12} if told_by == "the setting" else {}
    with running_station(tmp_path, source=source) as running:
        if told_by == "the golden board":
            running.http.put("/api/products/default/golden", content=deep(board_image(), 12))
        if told_by == "an earlier frame":
            running.inspect(deep(board_image(), 12))
        board = running.inspect(deep(board_image(), 12, light=0.2))
        assert (board["verdict"], "dark" in board["reason"]) == ("error", True)
        shown = decode_image(running.http.get(f"/api/boards/{board['id']}/image").content, "shown")
        assert shown.max() < 70
        assert running.inspect(deep(board_image(0, 6), 12))["verdict"] == "fail"


@pytest.mark.parametrize("pattern", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_a_source_that_names_its_bayer_pattern_is_inspected_in_colour(tmp_path, pattern):
    def raw(image):
        mosaic = np.empty(image.shape[:2], np.uint8)
        for (y, x), colour in zip(np.ndindex(2, 2), pattern, strict=True):
            mosaic[y::2, x::2] = image[y::2, x::2, "BGR".index(colour)]
        return encode_image(mosaic, ".png")

    source = {"bayer": pattern.lower(), "region": [1, 1, 478, 358]}
    with running_station(tmp_path, source=source) as running:
        board = running.inspect(raw(board_image(0, 6)))
        shown = decode_image(running.http.get(f"/api/boards/{board['id']}/image").content, "shown")
        assert board["verdict"] == "fail"
        assert np.abs(shown.astype(int) - board_image(0, 6)[1:-1, 1:-1]).mean() < 7
        running.http.put("/api/products/default/golden", content=raw(board_image()))
        assert running.inspect(raw(board_image()))["verdict"] == "pass"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"scale": 0.15}, "raise the scale"),
        ({"ignore": [[0, 0, 250, 360], [240, -5, 480, 360]]}, "zones cover 100%"),
    ],
)
def test_settings_that_would_hide_every_defect_pass_no_board(running, settings, cause):
    # Before the first board, the size of the pictures is not known.
    assert running.http.put("/api/products/default", json=settings).is_success
    board = running.inspect(defective())
    assert (board["verdict"], cause in board["reason"]) == ("error", True)
    running.http.put("/api/products/default", json={})
    running.inspect(defective())
    assert cause in running.http.put("/api/products/default", json=settings).json()["detail"]


def test_a_scale_that_hides_the_labelled_defects_is_refused(running):
    running.label(running.inspect(defective()), [BOX])
    assert "too small to see" in running.http.put("/api/products/default", json={"scale": 0.5}).text


def test_thresholds_that_nothing_reaches_are_said_to_be_so(running):
    running.http.put("/api/products/default", json={"scale": 0.2, "thresholds": {"spur": 0.999}})
    scale, thresholds = running.get("/api/products")["products"][0]["warnings"]
    assert "under 40 pixels" in scale and "spur" in thresholds
    everything = dict.fromkeys(running.station.model.classes, 0.995)
    running.http.put("/api/products/default", json={"thresholds": everything})
    wait_for(lambda: "defective boards pass" in running.alarms().get("settings", ""))


def test_a_label_trains_with_the_calls_that_it_cleared(running):
    board = running.inspect(defective())
    assert [one["id"] for one in running.get("/api/queue")["boards"]] == [board["id"]]
    kept = board["defects"][0]
    assert running.label(board, [kept], author="script").json()["author"] == "script"
    late = running.label(board, [])
    assert (late.status_code, "script has labelled" in late.text) == (409, True)

    (labelled,) = running.station.learning_port.labelled_boards()
    assert labelled.sample.boxes.xyxy.tolist() == [pytest.approx(kept["xyxy"])]
    assert len(labelled.sample.false_calls) == len(board["defects"]) - 1
    assert labelled.sample.annotated_classes == set(running.station.model.classes)
    assert running.get("/api/queue")["waiting"] == running.get("/api/status")["alerts"] == 0


def test_broken_and_uninspected_boards_are_labelled_but_do_not_train(running):
    broken = running.inspect(defective())
    dark = running.inspect(encode_image(np.zeros((200, 200, 3), np.uint8)))
    assert running.label(broken, [BOX | {"label": "large_fault"}]).is_success
    assert running.label(dark, []).is_success
    assert running.station.learning_port.labelled_boards() == []


def test_bad_requests_are_refused_with_their_cause(running):
    board = running.inspect(defective())
    for reply, cause in [
        (running.label(board, [BOX | {"label": "spurr"}]), "unknown class spurr"),
        (running.label(board, [BOX | {"xyxy": [9, 9, 1, 1]}]), "must have an area"),
        (running.label(board, [BOX | {"xyxy": [900, 9, 950, 30]}]), "covers no pixel"),
        (running.label(board | {"id": 99}), "no board 99"),
        (running.http.put("/api/products/p", json={"thresholds": {"x": 0.5}}), "no class x"),
        (running.http.put("/api/products/p", json={"scale": 0}), "scale"),
        (running.http.put("/api/products/default/golden", content=b"text"), "not a whole"),
        (running.http.delete("/api/products/default"), "is on the line"),
        (running.http.post("/api/inspect?product=q", content=b""), "no product is called q"),
        (running.http.post("/api/inspect", files={"file": b"x"}), "--data-binary"),
        (running.http.post("/api/trigger"), "needs a camera"),
        (running.http.get(f"/api/boards/{2**70}"), "board_id"),
    ]:
        assert reply.is_client_error, cause
        assert cause in reply.json()["detail"]
    assert running.station.learning_port.label_revision() == 0
    assert "/api/boards/{board_id}/label" in running.get("/openapi.json")["paths"]


def test_text_stays_text_in_the_csv(running):
    serial = '=HYPERLINK("x"),\'; DROP TABLE boards; --é'
    running.label(
        running.inspect(defective(), serial=serial), [BOX], author="@a", note="two\nlines"
    )
    (row,) = csv.DictReader(io.StringIO(running.http.get("/api/boards.csv").text))
    assert (row["serial"], row["labelled_by"]) == (f"'{serial}", "'@a")
    assert (row["verdict"], row["decision"], row["note"]) == ("fail", "fail", "two\nlines")
    assert running.boards(serial=serial)[0]["serial"] == serial


def test_passes_are_sampled_for_review(tmp_path):
    with running_station(tmp_path, labelling={"sample_passes": 1}) as running:
        running.pass_everything()
        running.inspect(board_file())
        (board,) = running.get("/api/queue")["boards"]
        running.label(board, [BOX])
        (model,) = running.get("/api/quality")["models"]
        assert (model["sampled"], model["escapes"]) == (1, 1)
        assert running.station.learning_port.labelled_boards()[0].sampled_pass


def test_no_board_is_lost_while_the_model_changes(running, tmp_path):
    shutil.copytree(STARTER, tmp_path / "new")
    new = ModelFolder.open(tmp_path / "new")
    new = new.with_thresholds(dict.fromkeys(new.manifest.classes, 0.123))
    running.inspect(defective())
    switch = threading.Thread(target=running.station.learning_port.switch_model, args=(new,))
    switch.start()
    sent = 1
    for _ in iter(switch.is_alive, False):
        sent += bool(running.inspect(defective()))
    running.inspect(defective())
    boards = running.boards()
    assert [board["verdict"] for board in boards] == ["fail"] * (sent + 1)
    assert boards[0]["thresholds"]["spur"] != boards[-1]["thresholds"]["spur"] == 0.123


def test_a_full_disk_is_one_alarm_and_verdicts_go_on(running, monkeypatch):
    store = running.station.store

    def limit_pages(pages):
        with store.database.write() as connection:
            connection.execute(f"PRAGMA max_page_count = {pages}")

    def no_space(*_):
        raise OSError(28, "No space left on device")

    limit_pages(1)  # SQLite then reports a full disk whenever the file would have to grow
    monkeypatch.setattr(store.images, "add", no_space)
    running.pass_everything()
    boards = [running.inspect(board_file(), name="n" * 200) for _ in range(12)]
    assert {board["verdict"] for board in boards} == {"pass"}
    assert boards[-1]["id"] is None
    wait_for(lambda: "cannot be stored" in running.alarms().get("disk", ""))
    assert list(running.alarms()) == ["disk"]

    limit_pages(10**6)
    monkeypatch.undo()
    boards.append(running.inspect(board_file()))
    wait_for(lambda: not running.alarms())
    assert [board["uid"] for board in running.boards()] == [board["uid"] for board in boards]


def test_low_disk_space_is_an_alarm_that_can_be_acknowledged(tmp_path):
    with running_station(tmp_path, storage={"min_free_mb": 10**12}) as running:
        wait_for(lambda: "disk" in running.alarms())
        running.http.post("/api/alarms/acknowledge", json={"name": "disk"})
        assert running.get("/api/status")["alarms"][0]["acknowledged_by"] == "local user"
        assert running.get("/healthz")["ok"]
