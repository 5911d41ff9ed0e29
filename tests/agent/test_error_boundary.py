"""An error that nobody foresaw is told of, passes no board, and ends no thread."""

import pytest

from agent.capture import motion
from agent.capture.folder import listing, submitting
from agent.capture.source import Capture
from agent.inspection.loop import InspectionLoop
from agent.labelling import rules
from agent.monitoring import checks
from rig.mosquitto import wait_for
from tests.support.camera import StreamCamera, belt
from tests.support.station import board_file, board_image, running_station


def broken(*_, **__):
    raise MemoryError


def test_the_loop_outlives_every_step_failing():
    loop = InspectionLoop(process=broken, between_boards=broken)
    loop.start()
    for capture in (Capture("first"), Capture("second")):
        loop.submit(capture)
        with pytest.raises(RuntimeError, match="software failed"):
            capture.progress.result.result(30)
    assert "MemoryError" in loop.software_problem()
    loop.stop()


def test_a_board_gets_one_verdict_whichever_step_fails(tmp_path, monkeypatch):
    with running_station(tmp_path) as running:
        running.pass_everything()
        for owner, step in ((rules, "priority"), (running.station.metrics, "publish")):
            monkeypatch.undo()
            monkeypatch.setattr(owner, step, broken)
            running.inspect(board_file())
        monkeypatch.setattr(checks, "disk_problem", broken)
        wait_for(lambda: "checks" in running.alarms())
        monkeypatch.undo()
        wait_for(lambda: list(running.alarms()) == ["software"])
        running.inspect(board_file())
        wait_for(lambda: not running.alarms())
        assert [board["verdict"] for board in running.boards()] == ["error", "pass", "pass"]


def test_a_failure_on_the_way_to_the_inspector_passes_no_board(tmp_path, monkeypatch):
    with running_station(tmp_path) as running:
        monkeypatch.setattr(running.station.products, "load_settings", broken)
        board = running.inspect(board_file())
    assert (board["verdict"], board["rejected"]) == ("error", True)
    assert "MemoryError" in board["reason"]


def test_the_motion_trigger_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(motion, "advance", broken)
    with (
        StreamCamera(belt(board_image())) as camera,
        running_station(tmp_path, source={"kind": "stream", "url": camera.url}) as running,
    ):
        wait_for(lambda: "MemoryError" in running.alarms().get("source", ""))
        monkeypatch.undo()
        assert len(wait_for(running.boards)) == 1


def test_the_folder_resumes_and_a_file_that_breaks_the_reader_is_an_error(tmp_path, monkeypatch):
    inbox = tmp_path / "in"
    inbox.mkdir()
    (inbox / "a.jpg").write_bytes(board_file())
    monkeypatch.setattr(submitting, "decode_image", broken)
    source = {"kind": "folder", "path": inbox, "settle_seconds": 0, "give_up_seconds": 0}
    with running_station(tmp_path, source=source) as running:
        assert "MemoryError" in wait_for(running.boards)[0]["reason"]
        monkeypatch.setattr(listing, "stamp_of", broken)
        wait_for(lambda: "MemoryError" in running.alarms().get("source", ""))
        monkeypatch.undo()
        (inbox / "b.jpg").write_bytes(board_file(1))
        wait_for(lambda: len(running.boards()) == 2 and not running.alarms())
