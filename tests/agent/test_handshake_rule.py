"""ACCEPT is 1 only for a pass on this board's own whole picture, and each board has one record.

A seeded line runs a real station through boards, mishaps and restarts in any order.
"""

import itertools
import os
import random
import sqlite3
import time
from collections import Counter, deque
from contextlib import ExitStack, closing
from functools import partial

import pytest

from agent.capture.drivers import DRIVERS
from agent.capture.drivers.base import CameraDriver, TimedImage
from agent.inspection.pipeline import Pipeline
from boards.images import encode_image
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector
from rig.mosquitto import wait_for
from tests.support.plc import MODBUS, OPCUA, OpcUaPlc, Plc
from tests.support.slips import SLIPS
from tests.support.station import board_file, board_image, running_station

PICTURES = {True: board_image(), False: board_image(0, defects=6)}


class Line:
    """The plant around the station. Subclasses bring the boards."""

    serial = {"file_name_pattern": ".+"}  # noqa: RUF012
    rounds = 2

    def __init__(self, folder, seed, monkeypatch, protocol):
        self.protocol = protocol
        self.folder, self.random, self.monkeypatch = folder, random.Random(seed), monkeypatch
        self.names, self.accepted = [], 0
        self.slow = self.lock = None
        self.full = False
        self.stack = ExitStack()
        guarded = Inspector._guarded

        def after_a_while(*given):
            time.sleep(self.slow or 0)
            return guarded(*given)

        monkeypatch.setattr(Inspector, "_guarded", after_a_while)
        monkeypatch.setattr("agent.inspection.recorder._LOCK_SECONDS", 0.1)
        monkeypatch.setattr("agent.inspection.recorder._RETRY_SECONDS", 0.1)

    def start(self):
        settings = {
            "source": self.source(),
            "sources": self.further_sources(),
            self.protocol: {"modbus": MODBUS, "opcua": OPCUA}[self.protocol],
            "serial": self.serial,
        }
        self.running = self.stack.enter_context(running_station(self.folder, **settings))
        client = {"modbus": Plc, "opcua": OpcUaPlc}[self.protocol]
        self.plc = self.stack.enter_context(client(getattr(self.running, f"{self.protocol}_port")))
        self.stack.callback(self.mend_disk)
        for product in ("default", "other"):
            self.running.http.put(f"/api/products/{product}", json={})
            self.running.http.put(f"/api/products/{product}/golden", content=board_file())

    def further_sources(self):
        return {}

    def run(self):
        mishaps = [self.lock_database, self.fill_disk, self.mend_disk, self.restart]
        steps = [*mishaps, self.switch_product, self.switch_model, *self.boards()]
        with self.stack:
            self.start()
            for _ in range(self.rounds):
                for step in self.random.sample(steps, len(steps)):
                    step()
            self.mend_disk()
            self.check_records()
        assert self.accepted >= 2, "a station that never accepts would keep the rule too"

    def check_records(self):
        wait_for(lambda: {board["serial"] for board in self.running.boards()} >= set(self.names))
        assert Counter(board["serial"] for board in self.running.boards()) == Counter(self.names)

    def new_name(self):
        self.names.append(f"board-{len(self.names)}")
        return self.names[-1]

    def watch(self, until, may_accept):
        """Read the signals as a PLC does, and hold each reading to the rule."""
        deadline = time.monotonic() + 60
        while True:
            signals = self.plc.read()
            assert not signals["accept"] or may_accept(signals), self.names[-1]
            if until(signals):
                self.accepted += signals["accept"]
                return
            assert time.monotonic() < deadline, f"no answer for {self.names[-1]}"
            time.sleep(0.005)

    def lock_database(self):
        self.mend_disk()
        self.lock = sqlite3.connect(self.folder / "state/station.db", timeout=60)
        self.lock.execute("BEGIN IMMEDIATE")

    def fill_disk(self):
        def no_space(*_):
            raise OSError(28, "No space left on device")

        self.mend_disk()
        self.full = True
        self.running.station.store.images.add = no_space
        with self.running.station.store.database.write() as connection:
            connection.execute("PRAGMA max_page_count = 1")

    def mend_disk(self):
        if self.lock:
            with closing(self.lock):
                self.lock = None
        if self.full:
            self.full = False
            del self.running.station.store.images.add
            with self.running.station.store.database.write() as connection:
                connection.execute("PRAGMA max_page_count = 1000000")

    def switch_product(self):
        self.mend_disk()
        self.running.station.pipeline.switch_product(self.random.choice(["default", "other"]))

    def switch_model(self):
        self.running.station.learning_port.switch_model(ModelFolder.open(STARTER))

    def restart(self):
        self.stack.close()
        self.start()


def after(seconds):
    end = time.monotonic() + seconds
    return lambda _: time.monotonic() > end


class TriggeredLine(Line):
    """A camera whose frames may be late or repeated, and a PLC that toggles or counts."""

    trigger, lag, frozen, in_view = 0, 0.0, False, PICTURES[True]

    def source(self):
        line = self

        class Camera(CameraDriver):
            keys, advice, name = frozenset(), "", "camera"
            validate = classmethod(lambda *_: None)

            def frames(self):
                queue, shown = deque(), line.in_view
                for number in itertools.count():
                    if not line.frozen:
                        shown = line.in_view.copy()
                        shown[0, 0] = number % 251  # a live sensor never repeats itself
                    queue.append(TimedImage(shown, time.monotonic()))
                    while queue and time.monotonic() - queue[0].exposed >= line.lag:
                        yield queue.popleft()
                    time.sleep(0.02)

        self.monkeypatch.setattr(f"{__name__}.Camera", Camera, raising=False)
        self.monkeypatch.setitem(DRIVERS, "scripted", f"{__name__}:Camera")
        return {"kind": "scripted", "trigger": "request", "frozen_seconds": 0.2}

    def boards(self):
        return [self.board, self.late_answer, self.stale_frames, self.repeated_frames] * 3

    def board(self, good=None, patience=None):
        good = self.random.random() < 0.6 if good is None else good
        self.in_view = PICTURES[good]
        if self.random.random() < 0.5:
            self.plc.ask(0)  # and the same number is used again
            self.trigger = self.trigger or 1
        else:
            self.trigger += 1
        self.plc.ask(self.trigger, self.new_name())
        self.watch(
            patience or (lambda now: now["answered_trigger"] == self.trigger), lambda _: good
        )

    def late_answer(self):
        self.slow = 0.4
        self.board(good=True, patience=after(0.25))
        self.slow = None
        self.board(good=False)

    def stale_frames(self):
        self.board(good=True)
        self.lag = 0.5
        time.sleep(0.3)
        self.board(good=False)
        self.lag = 0.0

    def repeated_frames(self):
        self.board(good=True)
        self.frozen = True
        wait_for(lambda: "frozen" in (self.running.station.source.problem() or ""))
        self.board(good=False)
        self.frozen = False

    def restart(self):
        super().restart()
        self.plc.ask(self.trigger, "written again")
        self.watch(after(0.3), lambda _: False)


class FolderLine(Line):
    """A camera that writes files, slowly at times, and a PLC that watches RESULT_ID."""

    def source(self):
        (self.folder / "in").mkdir(exist_ok=True)
        settings = {"settle_seconds": 0.05, "give_up_seconds": 600, "delete_inspected": True}
        return {"kind": "folder", "path": self.folder / "in", **settings}

    def boards(self):
        return [self.board, self.late_answer, self.half_written, self.old_file] * 3

    def write(self, good, suffix=".jpg", age=0):
        (draft := self.folder / "draft").write_bytes(encode_image(PICTURES[good], suffix))
        os.utime(draft, (time.time() - age,) * 2)
        draft.rename(self.folder / "in" / f"{self.new_name()}{suffix}")

    def await_result(self, before, may_accept, results=1):
        """An answer that the PLC has read already is the last board's, and may still stand."""
        self.watch(
            lambda now: now["result_id"] >= before + results,
            lambda now: now["result_id"] == before or may_accept(now),
        )

    def board(self):
        good, before = self.random.random() < 0.6, self.plc.read()["result_id"]
        self.write(good, self.random.choice([".jpg", ".bmp"]))
        self.await_result(before, lambda _: good)

    def late_answer(self):
        before, self.slow = self.plc.read()["result_id"], 1.0
        self.write(good=True)
        wait_for(lambda: not self.plc.read()["verdict"] or self.plc.read()["result_id"] > before)
        self.write(good=False)
        self.watch(after(0.3), lambda _: False)
        self.slow = None
        self.await_result(before, lambda _: False, results=2)

    def half_written(self):
        good, before = self.random.random() < 0.5, self.plc.read()["result_id"]
        data, part = encode_image(PICTURES[good], ".bmp"), self.random.choice([0.5, 0.98])
        with (self.folder / "in" / f"{self.new_name()}.bmp").open("wb", buffering=0) as file:
            file.truncate(len(data))
            file.write(data[: int(part * len(data))])
            self.watch(after(0.4), lambda now: now["result_id"] == before)
            file.write(data[file.tell() :])
        self.await_result(before, lambda _: good)

    def old_file(self):
        before = self.plc.read()["result_id"]
        self.write(good=True, age=self.random.uniform(1e4, 1e6))
        self.watch(after(0.3), lambda now: now["result_id"] == before)

    def restart(self):
        self.stack.close()
        self.write(good=True)
        self.start()
        self.watch(after(0.4), lambda _: False)


class TwoSided(Line):
    """Boards with a top and a bottom and no serial. Views are lost, late, repeated or swapped.

    Whatever the PLC reads, it may let a board through only on that board's own two good pictures.
    """

    serial, rounds = {}, 1
    below, slips = "", list(SLIPS)
    sent = judged = number = 0

    def start(self):
        process = Pipeline._process

        def counted(pipeline, capture):
            process(pipeline, capture)
            self.judged += 1

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Pipeline, "_process", counted)
            super().start()
        for product in () if self.sent else ("default", "other"):
            route, view = f"/api/products/{product}", {"view": "bottom", "source": self.below}
            view = self.running.send("POST", f"{route}/views", view)["name"]
            self.running.send("PUT", f"/api/products/{view}/golden", board_file())
            self.running.send("PUT", f"{route}/changeover", {"view_seconds": 600})
        if not self.sent:
            self.turn([(0, "top"), (0, "bottom")], bad=None, is_named=False)

    def restart(self):
        Line.restart(self)

    def boards(self):
        return [partial(self.slip, name) for name in self.slips]

    def slip(self, name):
        """The board that slips is good, and the next has a bad bottom. Or the other way round."""
        first, is_named = self.number, self.random.random() < 0.3
        bad = first + (self.random.random() < 0.7), "bottom"
        pictures = [(first + later, view) for turn in SLIPS[name] for later, view in turn]
        arrival = next(at for at, (board, _) in enumerate(pictures) if board > first)
        self.turn(pictures[:arrival], bad, is_named)
        self.turn(pictures[arrival:], bad, is_named)
        if not (is_named or name == "late bottom"):
            wait_for(lambda: "views" in self.running.alarms())
        assert self.turn([(first + 2, "top"), (first + 2, "bottom")], bad, is_named), name

    def turn(self, pictures, bad, is_named):
        """Send what comes while one board is in the station. Whether the PLC lets it through."""
        own, before = {(self.number, "top"), (self.number, "bottom")}, self.plc.read()["result_id"]
        is_accepted = False
        for count, (board, view) in enumerate(pictures, 1):
            self.sent += 1
            name = f"SN{board}_{view}" if is_named else f"{view}/{self.sent}"
            self.send(name, view, good=(board, view) != bad)
            wait_for(lambda: self.judged == self.sent)
            signals = self.plc.read()
            if signals["accept"] and signals["result_id"] != before:
                assert own <= set(pictures[:count]) - {bad}, pictures
                is_accepted |= signals["result_id"] == before + 1
        self.number += 1
        self.accepted += is_accepted
        return is_accepted

    def send(self, name, view, good):
        picture = PICTURES[good].copy()
        picture[0, 0] = self.sent % 251  # the same content under the same name is no new picture
        (draft := self.folder / "draft").write_bytes(encode_image(picture, ".png"))
        path = self.folder / "in" / f"{name}.png"
        path.parent.mkdir(exist_ok=True)
        draft.rename(path)

    def check_records(self):
        self.restart()  # which gives the boards that still wait their verdict
        boards = self.running.boards()
        assert sum(1 + len(board["other_views"]) for board in boards) == self.sent


class TwoSidedFolderLine(TwoSided, FolderLine):
    """Both views come as files in one folder."""


class TwoSidedTriggeredLine(TwoSided, TriggeredLine):
    """The PLC triggers the top, which so cannot slip, and the bottom comes as a file."""

    below, slips = "below", [name for name in SLIPS if "bottom" in name]

    def further_sources(self):
        return {"below": FolderLine.source(self)}

    def send(self, name, view, good):
        if view == "bottom":
            return super().send(name, view, good)
        self.trigger += 1
        return self.plc.ask(self.trigger, f"SN{self.number}" if name.startswith("SN") else "")


SEEDS = range(int(os.environ.get("FEDAOI_LINE_SEEDS", "1")))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("protocol", "line"), [("modbus", TwoSidedFolderLine), ("opcua", TwoSidedTriggeredLine)]
)
def test_the_rule_holds_when_views_slip(tmp_path, monkeypatch, protocol, line, seed):
    line(tmp_path, seed, monkeypatch, protocol).run()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("line", [TriggeredLine, FolderLine])
@pytest.mark.parametrize("protocol", ["modbus", "opcua"])
def test_the_rule_holds(tmp_path, monkeypatch, protocol, line, seed):
    line(tmp_path, seed, monkeypatch, protocol).run()
