import time

import pytest

from agent.outputs.modbus import Register
from boards.samples import STARTER_CLASSES
from rig.mosquitto import wait_for
from tests.support.camera import StreamCamera
from tests.support.mes import in_outbox, stopped_broker
from tests.support.panels import png, side
from tests.support.plc import MODBUS, Plc
from tests.support.station import running_station

TOP, BOTTOM, BAD_BOTTOM = side(3)[0], side(5)[0], side(5, defects=5)[0]


def two_sided(running, source="", seconds=60):
    view = running.send("POST", "/api/products/default/views", {"view": "bottom", "source": source})
    running.send("PUT", "/api/products/default/changeover", {"view_seconds": seconds})
    for name, picture in (("default", TOP), (view["name"], BOTTOM)):
        running.send("PUT", f"/api/products/{name}/golden", png(picture))


def drop(folder, name, picture):
    (draft := folder / f".{name}.tmp").write_bytes(png(picture))
    draft.rename(folder / f"{name}.png")


def folder_source(path):
    path.mkdir()
    return {"kind": "folder", "path": path, "settle_seconds": 0, "delete_inspected": True}


def test_two_sides_are_one_verdict_one_count_and_one_decision(tmp_path):
    with running_station(tmp_path, mqtt=stopped_broker()) as running:
        two_sided(running)
        assert running.inspect(png(BAD_BOTTOM), serial="A", view="bottom")["verdict"] == "waiting"
        assert running.inspect(png(TOP), serial="B")["verdict"] == "waiting"
        assert running.inspect(png(BOTTOM), serial="B")["verdict"] == "pass"
        board = running.inspect(png(TOP), serial="A", view="top")
        assert (board["verdict"], board["view"], board["product"]) == ("fail", "bottom", "default")
        assert [one["serial"] for one in running.boards()] == ["B", "A"]
        today = running.get("/api/status")["today"]
        assert (today["first_passed"], today["first_failed"], today["passed"]) == (1, 1, 1)
        _, result = in_outbox(running, "result")
        assert {defect["view"] for defect in result["defects"]} == {"bottom"}

        (top,) = running.boards(recipe="default", serial="A")
        running.label(top).raise_for_status()
        running.label(board).raise_for_status()
        decisions = [(one["uid"], one["decision"]) for one in in_outbox(running, "decision")]
        assert decisions == [(board["uid"], "fail"), (board["uid"], "pass")]
        assert "has no view side" in running.inspect(png(TOP), view="side")["reason"]


def test_a_missing_or_late_view_is_an_error_even_across_a_stop(tmp_path):
    with running_station(tmp_path) as running:
        two_sided(running, seconds=0.3)
        running.inspect(png(TOP), serial="A")
        (board,) = wait_for(running.boards)
        assert (board["verdict"], board["has_image"]) == ("error", True)
        assert board["reason"] == "no picture came in time for the view bottom"
        running.send("PUT", "/api/products/default/changeover", {"view_seconds": 600})
        assert running.inspect(png(BOTTOM), serial="B", view="bottom")["verdict"] == "waiting"
        wait_for(lambda: "no picture came in time" in running.alarms().get("views", ""))
    with running_station(tmp_path) as running:
        assert [board["verdict"] for board in running.boards()] == ["error", "error"]


def test_files_name_their_view_and_a_backlog_does_not_wait_for_itself(tmp_path):
    settings = {"source": folder_source(tmp_path / "in"), "serial": {"file_name_pattern": "^[^_]+"}}
    with running_station(tmp_path, **settings) as running:
        two_sided(running)
    for name, picture in {
        "A_bottom": BOTTOM,
        "B_TOP": TOP,
        "A_top": TOP,
        "B_bottom": BAD_BOTTOM,
    }.items():
        drop(tmp_path / "in", name, picture)
    with running_station(tmp_path, **settings) as running:
        wait_for(lambda: not any((tmp_path / "in").iterdir()), 30)
        assert {one["serial"]: one["verdict"] for one in running.boards()} == {
            "A": "pass",
            "B": "fail",
        }


def test_a_file_is_not_deleted_on_the_strength_of_another_views_copy(tmp_path, monkeypatch):
    with running_station(tmp_path, source=folder_source(tmp_path / "in")) as running:
        two_sided(running)
        images = running.station.store.images
        add, refused = images.add, png(TOP)

        def full_for_the_top(name, data):
            if data == refused:
                raise OSError(28, "No space left on device")
            return add(name, data)

        monkeypatch.setattr(images, "add", full_for_the_top)
        drop(tmp_path / "in", "SN1_top", TOP)
        drop(tmp_path / "in", "SN1_bottom", BAD_BOTTOM)
        wait_for(lambda: not (tmp_path / "in/SN1_bottom.png").exists())
    assert (tmp_path / "in/SN1_top.png").exists()


def test_a_further_view_that_passes_everything_raises_the_settings_alarm(tmp_path):
    with running_station(tmp_path) as running:
        view = running.send("POST", "/api/products/default/views", {"view": "bottom"})["name"]
        thresholds = dict.fromkeys(STARTER_CLASSES, 0.99999)
        running.send("PUT", f"/api/products/{view}", {"thresholds": thresholds})
        wait_for(lambda: view in running.alarms().get("settings", ""))


@pytest.fixture
def line(tmp_path):
    with StreamCamera(TOP) as camera:
        source = {"kind": "stream", "url": camera.url, "trigger": "request", "frozen_seconds": 0}
        settings = {"source": source | {"delay_seconds": 0.4}, "modbus": MODBUS}
        with (
            running_station(
                tmp_path, sources={"below": folder_source(tmp_path / "in")}, **settings
            ) as running,
            Plc(running.modbus_port) as plc,
        ):
            wait_for(lambda: running.get("/api/status")["live"])
            yield running, camera, plc


def test_a_board_that_is_turned_over_takes_two_triggers(line):
    running, camera, plc = line
    two_sided(running)
    plc.ask(1, "A")
    assert (plc.answer(1)["verdict"], plc.read()["accept"]) == (4, 0)
    camera.show(BOTTOM)
    plc.write_registers(Register.VIEW, [2])
    plc.ask(2, "A")
    assert plc.answer(2)["accept"]


def test_a_late_file_with_no_serial_never_passes_the_next_board(line, tmp_path):
    running, _, plc = line
    two_sided(running, "below", seconds=2)
    plc.ask(1, "A")
    assert plc.answer(1)["verdict"] == 3
    plc.ask(2, "B")
    time.sleep(0.8)
    drop(tmp_path / "in", "of A", BOTTOM)
    wait_for(lambda: any("earlier board" in board["reason"] for board in running.boards()))
    assert not plc.read()["accept"]
    drop(tmp_path / "in", "of B", BAD_BOTTOM)
    assert plc.answer(2)["verdict"] == 2
    plc.ask(3, "C")
    drop(tmp_path / "in", "of C", BOTTOM)  # ahead of the camera's own picture
    assert plc.answer(3)["accept"]
