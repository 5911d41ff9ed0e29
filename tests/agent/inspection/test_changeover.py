from agent.outputs.modbus import Register
from rig.mosquitto import wait_for
from tests.support.plc import MODBUS, Plc
from tests.support.station import board_file, defective, running_station


def add_product(running, name, **changeover):
    running.send("PUT", f"/api/products/{name}", {})
    running.send("PUT", f"/api/products/{name}/changeover", changeover)


def test_by_the_plc_and_by_serial_and_never_by_guessing(tmp_path):
    with running_station(tmp_path, modbus=MODBUS) as running, Plc(running.modbus_port) as plc:
        add_product(running, "relay", number=7)
        assert "relay has the number 7" in running.refusal(
            "PUT", "/api/products/default/changeover", {"number": 7}
        )
        plc.write_registers(Register.PRODUCT, [7, 0, 0x4C31])
        board = running.inspect(defective())
        assert (board["product"], board["lot"]) == ("relay", "L1")
        assert plc.read_holding_registers(Register.JUDGED_PRODUCT).registers == [7]
        plc.write_registers(Register.PRODUCT, [8])
        assert running.inspect(board_file())["reason"] == "no product is called 8"
        assert plc.read()["verdict"] == 3
        plc.write_registers(Register.PRODUCT, [0])

        add_product(running, "relay", serial_pattern="RL-*")
        add_product(running, "rlx", serial_pattern="*-X?")
        assert running.inspect(defective(), serial="rl-001")["product"] == "relay"
        for serial, reason in {
            "ZZ-1": "of no product",
            "RL-X1": "of relay and rlx",
            "": "has none",
        }.items():
            board = running.inspect(board_file(), serial=serial)
            assert (board["verdict"], board["has_image"]) == ("error", True) and reason in board[
                "reason"
            ]


def test_by_folder(tmp_path):
    source = {"kind": "folder", "path": tmp_path / "in", "settle_seconds": 0, "by_product": True}
    for folder in ("relay", "other"):
        (tmp_path / "in" / folder).mkdir(parents=True)
    with running_station(tmp_path, source=source) as running:
        add_product(running, "relay")
        for name in ("relay/a.jpg", "other/b.jpg", "c.jpg"):
            (tmp_path / "in" / name).write_bytes(defective())
        boards = wait_for(lambda: len(found := running.boards()) == 3 and found)
        assert {one["source"]: (one["product"], one["verdict"]) for one in boards} == {
            "relay/a.jpg": ("relay", "fail"),
            "other/b.jpg": ("", "error"),
            "c.jpg": ("", "error"),
        }


def test_a_lot_goes_with_its_boards_and_filters_them(tmp_path):
    with running_station(tmp_path) as running:
        running.inspect(defective())
        running.send("PUT", "/api/lot", {"lot": "WO 12"})
    with running_station(tmp_path) as running:
        own, other = running.inspect(defective(1)), running.inspect(defective(2), lot="WO 13")
        assert (own["lot"], other["lot"]) == ("WO 12", "WO 13")
        for filters in ({}, {"label": own["defects"][0]["label"]}, {"serial": "SN"}):
            assert [board["id"] for board in running.boards(lot="WO 12", **filters)] == [own["id"]]
        quality = running.get("/api/quality", lot="WO 12")
        assert sum(slot["failed"] for slot in quality["over_time"]) == 1
        assert sum(row["calls"] for row in quality["pareto"]) == len(own["defects"])
        cells = running.get("/api/quality/heat", lot="WO 12")["cells"]
        assert sum(cell["calls"] for cell in cells) == len(own["defects"])
