import io
import json
import time
import zipfile

from agent.outputs.modbus import Register
from benchmarks.rig.mosquitto import wait_for
from tests.support.plc import MODBUS, Plc
from tests.support.station import board_file, defective, running_station
from tests.support.teaching import GOOD, stained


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


def rewritten(data, change):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        change(contents := json.loads(old.read("product.json")))
        for name in old.namelist():
            new.writestr(name, json.dumps(contents) if name == "product.json" else old.read(name))
    return out.getvalue()


def test_a_sister_line_judges_as_the_first_without_teaching(
    taught_folder, tmp_path_factory, prompt_teaching
):
    with running_station(taught_folder) as first:
        first.send("PUT", "/api/products/default", {"thresholds": {"spur": 0.77}})
        first.send("POST", "/api/products/default/views", {"view": "bottom"})
        both = first.http.get("/api/products/default/file").content
        first.send("DELETE", "/api/products/default · bottom")
        file = first.http.get("/api/products/default/file").content
        theirs = [first.inspect(data) for data in (GOOD, stained())]
    with running_station(tmp_path_factory.mktemp("sister")) as sister:
        for data, message in [
            (file, "There is a product called default already"),
            (file[:-99], "no product file"),
            (rewritten(file, lambda c: c.update(format_version=2)), "a newer fedaoi"),
            (
                rewritten(file, lambda c: c["views"][0]["settings"].update(scale=0.0001)),
                "the scale is",
            ),
            (
                rewritten(file, lambda c: c["views"][0]["version"].update(id="../x")),
                "reference is missing",
            ),
        ]:
            assert message in sister.refusal("PUT", "/api/product-file", data)
        assert len(sister.get("/api/changes", kind="product")["changes"]) == 1
        load = sister.station.products.references.load

        def load_during_a_clean_up(*given):
            sister.station.teacher.wake()
            time.sleep(0.6)
            return load(*given)

        sister.station.products.references.load = load_during_a_clean_up
        sister.send("PUT", "/api/product-file", file, name="relay")
        assert sister.get("/api/products/relay/teaching")["state"] == "taught"
        ours = [sister.inspect(data, product="relay") for data in (GOOD, stained())]
        for key in ("verdict", "defects", "thresholds", "reference"):
            assert [board[key] for board in ours] == [board[key] for board in theirs]
        sister.send("PUT", "/api/product-file", both, name="relay", replace=True)
        assert [one.name for one in sister.station.products.views("relay")] == [
            "relay",
            "relay · bottom",
        ]
