import csv
import io

import numpy as np
import pytest

from agent.outputs.modbus import Register
from agent.products.cross_outs import usual_of
from tests.support.mes import in_outbox, stopped_broker
from tests.support.panels import CODE_ZONE, lay_out, panel, png, side
from tests.support.plc import MODBUS, Plc
from tests.support.station import board_file, running_station

CODES = [f"B{n}" for n in range(1, 7)]
BAD = side(defects=5)[0]


@pytest.fixture
def running(tmp_path):
    settings = {"serial": {"barcode": True}, "modbus": MODBUS, "mqtt": stopped_broker()}
    with running_station(tmp_path, **settings) as running:
        yield running


def verdicts(result):
    return [board["verdict"] for board in result["boards"]]


def test_each_board_has_its_own_verdict_serial_and_yield(running):
    marks = {"codes": CODES, "turned": (4, 5, 6)}
    lay_out(running, "default", *panel(**marks), ignore=[CODE_ZONE])
    picture = np.roll(
        panel(faulty={5: BAD}, crossed=[2], rail_code="P7", **marks)[0], (21, -34), (0, 1)
    )
    result = running.inspect(png(picture), serial="")
    serials = ["B1", "P7-2", *CODES[2:]]  # the cross has spoilt that code
    assert verdicts(result) == ["pass", "skipped", "pass", "pass", "fail", "pass"]
    assert (result["verdict"], result["serial"], result["panel"], result["position"]) == (
        "fail",
        "B5",
        "P7",
        5,
    )
    assert [board["serial"] for board in result["boards"]] == serials
    assert result["boards"][1]["rejected"]
    today = running.get("/api/status")
    assert (
        today["today"]["passed"],
        today["today"]["failed"],
        today["today"]["skipped"],
        today["alerts"],
    ) == (4, 1, 1, 1)
    assert {one["serial"]: bool(one["defects"]) for one in in_outbox(running, "result")} == {
        code: code == "B5" for code in serials
    }
    with Plc(running.modbus_port) as plc:
        read = plc.read_holding_registers(Register.POSITIONS, count=18).registers
        assert (plc.read()["accept"], read[0], read[1], read[17]) == (0, 6, 0b10000, 0b10)
    rows = list(csv.DictReader(io.StringIO(running.http.get("/api/boards.csv").text)))
    assert {(row["panel"], row["position"]) for row in rows} == {
        ("P7", str(n)) for n in range(1, 7)
    }
    assert running.get("/api/scan", code="p7")["board"] == result["id"]
    assert len(running.get("/api/record", serial="P7")["verdicts"]) == 6


def test_without_codes_of_their_own_boards_go_by_panel_and_position(running):
    lay_out(running, "default", *panel())
    with Plc(running.modbus_port) as plc:
        plc.write_registers(Register.SKIP, [0b100])
        result = running.inspect(png(panel()[0]), serial="P8")
        assert verdicts(result) == ["pass", "pass", "skipped", "pass", "pass", "pass"]
        assert [board["serial"] for board in result["boards"]] == [f"P8-{n}" for n in range(1, 7)]
        assert plc.read()["accept"]
        plc.write_registers(Register.SKIP, [0b111111])
        assert running.inspect(png(panel()[0]))["verdict"] == "skipped"
        assert (plc.read()["accept"], plc.read()["verdict"]) == (0, 3)


def test_a_cross_is_seen_with_the_model_alone_and_defects_are_no_cross(running):
    lay_out(running, "default", *panel(), golden=False)
    result = running.inspect(png(panel(faulty={1: side(defects=16)[0]}, crossed=[6])[0]))
    assert [n for n, verdict in enumerate(verdicts(result), 1) if verdict == "skipped"] == [6]
    assert verdicts(result)[0] == "fail"


def test_one_code_on_two_boards_and_a_picture_that_is_no_such_panel(running):
    lay_out(running, "default", *panel(codes=CODES), ignore=[CODE_ZONE])
    result = running.inspect(png(panel(codes=["B1", "B2", "B1", "B4", "B5", "B6"])[0]))
    assert verdicts(result) == ["error", "pass", "error", "pass", "pass", "pass"]
    assert result["reason"] == "2 boards of this panel carry the code B1"
    for data, reason in [
        (board_file(), "the panel was laid out on"),
        (png(panel(design=8)[0]), "does not align with the panel's layout"),
        (b"no picture", "upload"),
    ]:
        result = running.inspect(data)
        assert verdicts(result) == ["error"] * 6 and reason in result["reason"]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"xyxy": [1200, 96, 1616, 432]}, "position 2 leaves the 1440x864 picture"),
        ({"xyxy": [300, 96, 716, 432]}, "positions 1 and 2 overlap"),
        ({"xyxy": [512, 96, 928, 432], "turn": 90}, "position 2 is 336x416 upright"),
    ],
)
def test_a_layout_that_cannot_work_is_refused_and_the_old_one_stays(running, second, message):
    picture, positions = panel()
    lay_out(running, "default", picture, positions, golden=False)
    layout = {"positions": [positions[0], second]}
    assert message in running.refusal("PUT", "/api/products/default/panel", layout)
    assert len(running.station.products.get("default").layout.positions) == 6


def test_a_panel_is_six_good_boards_and_a_whole_picture_is_not_mixed_with_them(running):
    picture, positions = panel(codes=CODES)
    lay_out(running, "default", picture, positions, golden=False)
    running.station.teacher.stop()
    running.send("PUT", "/api/products/default/good-boards", png(picture), file_name="a.png")
    good = running.get("/api/products/default/teaching")["good_boards"]
    assert [one["name"] for one in good] == [f"a.png, position {n}" for n in range(1, 7)]
    assert "first remove" in running.refusal(
        "PUT", "/api/products/default/panel", {"positions": []}
    )


@pytest.mark.parametrize("count", [3, 6, 256])
def test_the_usual_board_is_the_median_of_each_pixel(count):
    boards = np.random.default_rng(count).integers(0, 256, (count, 8, 8, 3), np.uint8)
    assert (usual_of(list(boards)) == np.sort(boards, axis=0)[count // 2]).all()
