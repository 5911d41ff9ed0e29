"""A changeover reaches no picture that came before it, and a skip none after its own."""

import math
import threading
import time

import pytest

from agent.capture.folder.listing import Sighting
from agent.capture.source import LineSetup
from agent.inspection.changeover_log import ChangeoverLog
from agent.outputs.last_trigger import LastTrigger
from agent.outputs.modbus import Register
from fileio.errors import NewerFormatError
from rig.mosquitto import wait_for
from tests.support.panels import lay_out, panel, png
from tests.support.plc import MODBUS, Plc
from tests.support.station import board_file, running_station, station_config

TICK = 0.05  # the kernel stamps files from a clock that moves in steps of some milliseconds


def watching(tmp_path, settle_seconds=0):
    (tmp_path / "in").mkdir(exist_ok=True)
    source = {"kind": "folder", "path": tmp_path / "in", "settle_seconds": settle_seconds}
    return {"source": source, "modbus": MODBUS}


def arrive(tmp_path, *names):
    time.sleep(TICK)
    for name in names:
        (tmp_path / "in" / f"{name}.jpg").write_bytes(board_file())
    time.sleep(TICK)


def judged(running, count):
    boards = wait_for(lambda: len(found := running.boards()) == count and found)
    return {one["source"].removesuffix(".jpg"): (one["product"], one["lot"]) for one in boards}


def by_hand(running):
    running.send("POST", "/api/products/relay/activate")
    running.send("PUT", "/api/lot", {"lot": "L2"})


def by_the_plc(running):
    with Plc(running.modbus_port) as plc:
        plc.write_registers(Register.PRODUCT, [7, 0, 0x4C32])


def prepare(running):
    running.send("PUT", "/api/products/relay", {})
    running.send("PUT", "/api/products/relay/changeover", {"number": 7})
    running.send("PUT", "/api/lot", {"lot": "L1"})


@pytest.mark.parametrize("change_over", [by_hand, by_the_plc])
def test_files_that_wait_keep_their_product_and_lot(tmp_path, monkeypatch, change_over):
    with running_station(tmp_path, **watching(tmp_path)) as running:
        prepare(running)
        inspector, go_on = running.station.model.inspector, threading.Event()
        inspect = inspector.inspect_frames
        monkeypatch.setattr(inspector, "inspect_frames", lambda *a: go_on.wait() and inspect(*a))
        arrive(tmp_path, "a", "b", "c")
        change_over(running)
        arrive(tmp_path, "d")
        go_on.set()
        assert judged(running, 4) == dict.fromkeys("abc", ("default", "L1")) | {
            "d": ("relay", "L2")
        }


@pytest.mark.parametrize("change_over", [by_hand, by_the_plc])
def test_they_keep_them_across_a_restart_and_so_does_the_line(tmp_path, change_over):
    with running_station(tmp_path, **watching(tmp_path, settle_seconds=600)) as running:
        prepare(running)
        arrive(tmp_path, "before")
        change_over(running)
        arrive(tmp_path, "after")
    arrive(tmp_path, "while stopped")
    with running_station(tmp_path, **watching(tmp_path)) as running:
        arrive(tmp_path, "live")
        later = dict.fromkeys(("after", "while stopped", "live"), ("relay", "L2"))
        assert judged(running, 4) == {"before": ("default", "L1")} | later


@pytest.mark.parametrize("kind", ["upload", "folder"])
def test_with_no_trigger_a_skip_holds_for_the_next_panel_alone(tmp_path, kind):
    settings = watching(tmp_path) if kind == "folder" else {"modbus": MODBUS}
    with running_station(tmp_path, **settings) as running, Plc(running.modbus_port) as plc:
        picture, positions = panel()
        lay_out(running, "default", picture, positions)
        plc.write_register(Register.SKIP, 0b10)
        for number, skipped in ((1, 0b10), (2, 0)):
            if kind == "folder":
                (tmp_path / "draft").write_bytes(png(picture))
                (tmp_path / "draft").rename(tmp_path / "in" / f"{number}.png")
            else:
                running.inspect(png(picture))
            wait_for(lambda number=number: plc.read()["result_id"] == number)
            assert plc.read_holding_registers(Register.SKIPPED).registers == [skipped]


class Log:
    """A changeover log alone, on a clock that the test moves."""

    def __init__(self, tmp_path, monkeypatch):
        self.config = station_config(tmp_path, **watching(tmp_path))
        self.now, self.setup = 1e9, LineSetup("first")
        monkeypatch.setattr("agent.inspection.changeover_log.time", self)
        self.open()

    def time(self):
        return self.now

    monotonic = time

    def open(self):
        self.log = ChangeoverLog(self.config, lambda: self.setup)
        self.log.note()

    def restart(self):
        self.log.start()
        self.log.stop()
        self.open()

    def switch(self, product):
        self.now, self.setup = self.now + 100, LineSetup(product)
        self.log.note()
        self.now += 100

    def product_of(self, changed, is_live=False):
        absent_at = self.now - 0.1 if is_live else -math.inf
        setup = self.log.of_file("", Sighting("a.jpg", "", 0, absent_at, changed), is_live)
        return setup and setup.product


@pytest.mark.parametrize("lag", [-3600, 3600])
def test_a_share_whose_clock_is_off_is_measured_by_its_live_files(tmp_path, monkeypatch, lag):
    line = Log(tmp_path, monkeypatch)
    assert line.product_of(line.now - lag, is_live=True) == "first"
    before = line.now - lag
    line.switch("second")
    after = line.now - lag
    line.restart()
    assert [line.product_of(before), line.product_of(after)] == ["first", "second"]


def test_a_file_older_than_the_log_has_no_product_unless_its_folder_is_new(tmp_path, monkeypatch):
    monkeypatch.setattr("agent.inspection.changeover_log.MAX_CHANGEOVERS", 2)
    line = Log(tmp_path, monkeypatch)
    line.switch("second")
    assert line.product_of(5) == "first"
    line.switch("third")
    assert line.product_of(5) is None
    line.config = station_config(tmp_path, source={"kind": "folder", "path": tmp_path / "other"})
    line.restart()
    assert line.product_of(5) == "third"


def test_state_of_a_newer_format_is_refused(tmp_path):
    config = station_config(tmp_path)
    config.state_dir.mkdir()
    for name in ("changeovers.json", "trigger.json"):
        (config.state_dir / name).write_text('{"format_version": 2}')
    with pytest.raises(NewerFormatError, match="a newer fedaoi"):
        ChangeoverLog(config, LineSetup)
    with pytest.raises(NewerFormatError, match="a newer fedaoi"):
        LastTrigger(config.state_dir)
