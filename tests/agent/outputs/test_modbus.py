import sqlite3
import threading
from contextlib import closing, contextmanager

import pytest
from pymodbus.exceptions import ModbusException

from agent.capture.source import NO_TICKET, TriggerContext
from agent.outputs.handshake import Handshake
from agent.outputs.modbus import ModbusConfig, ModbusOutput, Register
from rig.mosquitto import wait_for
from tests.support.camera import StreamCamera, belt
from tests.support.plc import MODBUS, Plc
from tests.support.station import board_image, defective, record, running_station


@contextmanager
def bare_output(on_trigger=lambda trigger: None, **settings):
    """Yields a function that gives a verdict for a ticket, and a PLC."""
    handshake = Handshake(shadow=False)
    handshake.request_picture = on_trigger
    output = ModbusOutput(ModbusConfig(**MODBUS | settings), handshake)

    def answer(verdict, ticket):
        handshake.answer([record(verdict)], ticket)

    output.start()
    with Plc(output.port) as plc:
        yield answer, plc
    output.stop()


def test_the_handshake_with_a_camera(tmp_path):
    with StreamCamera(belt(board_image(1, defects=6))) as camera:
        source = {"kind": "stream", "url": camera.url, "trigger": "request"}
        with (
            running_station(tmp_path, source=source, modbus=MODBUS) as running,
            Plc(running.modbus_port) as plc,
        ):
            wait_for(lambda: running.get("/api/status")["live"] and plc.read()["ready"])
            assert plc.read()["accept"] == 0
            plc.ask(7, "PLC-001")
            plc.ask(7, "PLC-001")  # a PLC writes its outputs again on every scan
            answer = plc.answer(7)
            assert (answer["accept"], answer["verdict"], answer["result_id"]) == (0, 2, 1)
            assert answer["defects"] > 0

            running.pass_everything()
            assert running.inspect(defective(), serial="upload")["verdict"] == "pass"
            assert plc.read()["accept"] == 0
            plc.ask(8)
            answer = plc.answer(8)
            assert (answer["accept"], answer["verdict"], answer["result_id"]) == (1, 1, 2)
            boards = wait_for(lambda: len(found := running.boards()) > 2 and found)
            assert [board["serial"] for board in boards] == ["PLC-001", "upload", ""]


def test_a_trigger_that_is_written_again_after_a_restart_asks_for_nothing(tmp_path):
    with StreamCamera(belt(board_image())) as camera:
        source = {"kind": "stream", "url": camera.url, "trigger": "request"}
        for new in (7, 8):
            with (
                running_station(tmp_path, source=source, modbus=MODBUS) as running,
                Plc(running.modbus_port) as plc,
            ):
                wait_for(lambda: running.get("/api/status")["live"])
                if new == 8:
                    assert plc.read_holding_registers(Register.TRIGGER).registers == [7]
                    plc.ask(7, "again")
                plc.ask(new, f"board {new}")
                assert plc.answer(new)["result_id"] == 1
        with running_station(tmp_path) as running:
            serials = [board["serial"] for board in running.boards()]
        assert serials == ["board 7", "board 8"]


def test_the_plc_is_answered_while_the_disk_hangs_and_the_records_follow(tmp_path, monkeypatch):
    monkeypatch.setattr("agent.inspection.recording_queue.SLOW_SECONDS", 0.1)
    with StreamCamera(belt(board_image())) as camera:
        source = {"kind": "stream", "url": camera.url, "trigger": "request", "frozen_seconds": 0}
        with (
            running_station(tmp_path, source=source, modbus=MODBUS) as running,
            Plc(running.modbus_port) as plc,
        ):
            wait_for(lambda: running.get("/api/status")["live"])
            images, disk_is_back = running.station.store.images, threading.Event()
            add = images.add
            monkeypatch.setattr(images, "add", lambda *given: disk_is_back.wait() and add(*given))
            for number in (1, 2, 3):
                plc.ask(number, f"board {number}")
                plc.answer(number)
            wait_for(lambda: "does not keep up" in running.alarms().get("disk", ""))
            assert running.boards() == []
            disk_is_back.set()
            wait_for(lambda: len(running.boards()) == 3 and "disk" not in running.alarms())
            assert all(board["has_image"] for board in running.boards())


def test_a_locked_database_is_named_and_loses_nothing(tmp_path):
    with (
        running_station(tmp_path, modbus=MODBUS) as running,
        Plc(running.modbus_port) as plc,
        closing(sqlite3.connect(tmp_path / "state/station.db")) as other,
    ):
        other.execute("BEGIN IMMEDIATE")
        sent = [running.inspect(defective())["uid"] for _ in range(3)]
        assert plc.read()["result_id"] == 3
        wait_for(lambda: "has station.db open" in running.alarms().get("disk", ""))
        other.rollback()
        wait_for(lambda: [board["uid"] for board in running.boards()] == sent)


def test_without_triggers_only_the_newest_picture_answers_and_the_count_shows_the_gap():
    handshake = Handshake(shadow=False)
    handshake.answer([record("pass")], handshake.board_arrived())
    first, second = handshake.board_arrived(), handshake.board_arrived()
    handshake.answer([record("pass")], first)
    handshake.answer([record("pass")], NO_TICKET)
    assert (handshake.signals(600).accept, handshake.signals(600).result_id) == (False, 1)
    handshake.answer([record("pass")], second)
    assert (handshake.signals(600).accept, handshake.signals(600).result_id) == (True, 3)


def test_a_picture_that_someone_else_asked_for_does_not_answer_the_plc():
    handshake = Handshake(shadow=False)
    handshake.request_picture = lambda *_: None
    earlier = handshake.board_arrived()
    handshake.write(trigger=5)
    for ticket in (earlier, handshake.board_arrived()):
        handshake.answer([record("pass")], ticket)
    assert not handshake.signals(600).accept


def test_the_heartbeat_stops_with_the_inspection_loop(tmp_path, monkeypatch):
    with (
        running_station(tmp_path, modbus=MODBUS) as running,
        Plc(running.modbus_port) as plc,
    ):
        first = plc.read()["heartbeat"]
        wait_for(lambda: plc.read()["heartbeat"] > first + 1)

        stuck, release = threading.Event(), threading.Event()
        inspect = running.station.model.inspector.inspect_frames

        def hang(*arguments):
            stuck.set()
            release.wait()
            return inspect(*arguments)

        monkeypatch.setattr(running.station.model.inspector, "inspect_frames", hang)
        upload = threading.Thread(target=running.inspect, args=(defective(),))
        upload.start()
        stuck.wait(30)
        before = plc.read()["heartbeat"]
        release.wait(0.7)
        after = plc.read()["heartbeat"]
        release.set()
        upload.join()
        assert after == before


def test_shadow_mode_records_a_fail_and_rejects_nothing(tmp_path):
    with (
        running_station(tmp_path, modbus=MODBUS, shadow=True) as running,
        Plc(running.modbus_port) as plc,
    ):
        board = running.inspect(defective())
        assert (board["verdict"], board["shadow"], board["rejected"]) == ("fail", True, False)
        assert [plc.read()[name] for name in ("accept", "verdict", "shadow")] == [1, 2, 1]


def test_a_pass_is_never_taken_for_another_board():
    with bare_output() as (answer, plc):
        plc.ask(1)
        answer("pass", 1)
        assert plc.read()["accept"] == 1
        plc.ask(2)
        assert plc.read()["accept"] == 0
        plc.ask(3)
        answer("pass", 2)
        answer("pass", 0)
        assert plc.read()["accept"] == 0
        answer("error", 3)
        assert [plc.read()[name] for name in ("answered_trigger", "accept", "verdict")] == [3, 0, 3]


def test_a_late_pass_does_not_answer_a_trigger_number_that_is_used_again():
    tickets = []
    with bare_output(lambda trigger: tickets.append(trigger.ticket)) as (answer, plc):
        for number in (1, 0, 1):
            plc.ask(number)
        answer("pass", tickets[0])
        assert [plc.read()[name] for name in ("answered_trigger", "accept")] == [0, 0]
        answer("fail", tickets[1])
        assert [plc.read()[name] for name in ("answered_trigger", "accept", "verdict")] == [1, 0, 2]


def test_a_serial_a_view_and_a_skip_hold_for_one_trigger_and_a_product_and_lot_stand():
    asked = []
    with bare_output(lambda one: asked.append((one.serial, one.context))) as (_, plc):
        plc.write_registers(Register.PRODUCT, [7, 2, 0x4C31])
        plc.write_registers(Register.SKIP, [0b10, 0b1])
        plc.ask(1, "BAD-0001")
        plc.ask(1, "BAD-0001")  # sent again, as after a lost reply
        plc.write_register(Register.TRIGGER, 2)
        inputs = plc.read_holding_registers(Register.TRIGGER, count=51).registers
        assert {at: value for at, value in enumerate(inputs) if value} == {0: 2, 17: 7, 19: 0x4C31}
        plc.write_register(Register.SERIAL + 1, 0x3200)
        plc.write_register(Register.SERIAL, 0x534E)
        plc.write_register(Register.SKIP, 0b100)
        plc.write_register(Register.TRIGGER, 3)
        plc.ask(3, "SN3")  # the next serial, ahead of its trigger
        plc.write_register(Register.TRIGGER, 4)
    assert asked == [
        ("BAD-0001", TriggerContext("7", "2", "L1", frozenset({2, 17}))),
        ("", TriggerContext("7", "", "L1")),
        ("SN2", TriggerContext("7", "", "L1", frozenset({3}))),
        ("SN3", TriggerContext("7", "", "L1")),
    ]


def test_a_pass_expires_and_cannot_be_written():
    with bare_output(hold_seconds=0.1) as (answer, plc):
        plc.ask(1)
        answer("pass", 1)
        wait_for(lambda: plc.read()["accept"] == 0, seconds=20)
        assert plc.read()["verdict"] == 1
        assert plc.write_register(Register.ACCEPT, 1).isError()
        assert plc.write_coil(0, True).isError()


def test_a_trigger_is_refused_where_nothing_would_answer_it():
    with bare_output(on_trigger=None) as (_, plc):
        assert plc.ask(1).isError()


def test_only_allowed_addresses_are_served():
    asked = []
    with (
        bare_output(lambda *request: asked.append(request), allow=["127.0.0.2"]) as (_, plc),
        pytest.raises((ModbusException, ConnectionError)),
    ):
        plc.ask(1)
    assert not asked
