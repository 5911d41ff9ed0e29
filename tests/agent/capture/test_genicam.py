"""Industrial cameras, against Aravis's simulated one."""

import re
import socket
import subprocess
from contextlib import closing

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from agent.capture.config import SourceConfig
from agent.capture.drivers.frame_ids import missing_frames
from agent.capture.drivers.genicam import GenicamDriver
from agent.capture.drivers.pixel_formats import to_bgr
from boards.errors import DataError
from fedaoi.doctor.camera import check_source
from rig.mosquitto import wait_for
from tests.support.gige import SERIAL, GigeCamera, on_loopback_alone
from tests.support.station import SIZE_WH, board_image, running_station

SOURCE = {
    "kind": "genicam",
    "device": "127.0.0.1",
    "trigger": "request",
    "region": [0, 0, *SIZE_WH],
}
SOURCE |= {"pixel_format": "RGB8", "packet_size": 8000, "delay_seconds": 0}


def first_frame(**settings):
    with closing(GenicamDriver(SourceConfig(**SOURCE | settings)).frames()) as frames:
        return next(frame for frame in frames if not (frame and frame.fault))


@on_loopback_alone
def test_formats_regions_triggers_and_settings_out_of_range(tmp_path):
    picture = cv2.GaussianBlur(board_image(), (0, 0), 2)
    grey = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    with GigeCamera(tmp_path, picture):
        for name, wanted in {
            "RGB8": picture,
            "BayerRG8": picture,
            "Mono8": grey,
            "Mono16": grey,
        }.items():
            assert cv2.absdiff(first_frame(pixel_format=name).image, wanted).mean() < 1.5, name
        part = first_frame(
            device=SERIAL, region=[64, 32, 256, 128], exposure=5000, gain=2, trigger="motion"
        )
        assert cv2.absdiff(part.image, picture[32:160, 64:320]).max() <= 1
        assert first_frame(trigger="line", trigger_line="Line0") is None  # alive, and waiting
        with pytest.raises(DataError, match=r"takes source\.exposure from"):
            first_frame(exposure=1e12)
        with pytest.raises(DataError, match="Found: GV01"):
            first_frame(device="4711")
        assert (
            check_source(SourceConfig(**SOURCE), None, False).found
            == "camera 127.0.0.1 gives 480x360"
        )
    assert check_source(SourceConfig(**SOURCE), None, False).state == "failed"


@on_loopback_alone
def test_each_trigger_has_its_own_frame_and_losses_and_a_pulled_cable_are_errors(tmp_path):
    with (
        GigeCamera(tmp_path, board_image()) as camera,
        running_station(tmp_path, source=SOURCE) as running,
    ):
        running.send(
            "PUT", "/api/products/default/golden", cv2.imencode(".png", board_image())[1].tobytes()
        )
        wait_for(lambda: running.get("/api/status")["live"])
        boards = []
        for defects in (0, 6, 0, 6):
            camera.show(board_image(0, defects))
            boards.append(running.send("POST", "/api/trigger"))
        assert [board["verdict"] for board in boards] == ["pass", "fail"] * 2
        assert (np.diff([board["frame_id"] for board in boards]) > 0).all()

        camera.show(board_image())
        camera.lose_packets(0.2)
        lossy = [running.send("POST", "/api/trigger") for _ in range(4)]
        assert {board["verdict"] for board in lossy} == {"error"}
        assert any("lost packets" in board["reason"] for board in lossy)
        camera.lose_packets(0)

        camera.pull_cable()
        wait_for(lambda: "No picture" in running.alarms().get("source", ""))
        assert running.send("POST", "/api/trigger")["verdict"] == "error"
        camera.plug_in()
        wait_for(lambda: "source" not in running.alarms())
        assert running.send("POST", "/api/trigger")["verdict"] == "pass"


ON_A_LINE = SOURCE | {"trigger": "line", "trigger_line": "Line1"}


@on_loopback_alone
def test_each_pulse_of_the_trigger_line_is_one_record_whatever_is_lost(tmp_path):
    # Enough pulses come first for every buffer to have held an earlier frame.
    losses = [*["nothing"] * 7, "leader", "nothing", *["all"] * 8, "nothing"]
    with (
        GigeCamera(tmp_path, board_image(0, 6)) as camera,
        running_station(tmp_path, source=ON_A_LINE) as running,
    ):
        wait_for(running.station.camera.feed.is_alive)
        for count, lose in enumerate(losses, 1):
            camera.pulse(lose)
            if lose != "all":
                wait_for(lambda count=count: len(running.boards()) >= count)
        boards = running.boards()
    assert [one["verdict"] for one in boards[:9]] == ["fail"] * 7 + ["error", "fail"]
    assert "lost packets" in boards[7]["reason"]
    first = boards[0]["frame_id"]
    assert [one["frame_id"] for one in boards[:9]] == [*range(first, first + 7), None, first + 8]
    assert [one["verdict"] for one in boards[9:17]] == ["error"] * 8
    assert len(boards) == len(losses)


@on_loopback_alone
def test_a_camera_that_restarts_at_once_is_noticed_and_set_up_again(tmp_path):
    with (
        GigeCamera(tmp_path, board_image(0, 6)) as camera,
        running_station(tmp_path, source=ON_A_LINE) as running,
    ):
        source = running.station.camera
        wait_for(source.feed.is_alive)
        camera.restart()
        wait_for(lambda: "restarted" in (source.problem() or ""))
        wait_for(source.feed.is_alive)
        camera.pulse()
        gap, board = wait_for(lambda: len(found := running.boards()) == 2 and found)
        assert (gap["verdict"], board["verdict"]) == ("error", "fail")
        assert "boards may have gone by" in gap["reason"]


@on_loopback_alone
def test_the_trigger_edge_is_kept_and_the_socket_buffer_grows(tmp_path):
    with (
        GigeCamera(tmp_path, board_image()) as camera,
        closing(GenicamDriver(SourceConfig(**ON_A_LINE)).frames()) as frames,
        socket.socket(type=socket.SOCK_DGRAM) as plain,
    ):
        camera.trigger_edge("FallingEdge")
        assert next(frames) is None
        assert camera.trigger_edge() == "FallingEdge"
        camera.pulse()
        next(filter(None, frames))
        sockets = subprocess.check_output(["ss", "--udp", "--all", "--memory"], text=True)
        largest = max(map(int, re.findall(r"\brb(\d+)", sockets)))
        assert largest > plain.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)


@pytest.mark.parametrize(
    ("last", "this", "missing"),
    [(None, 9, 0), (4, None, 0), (4, 5, 0), (4, 24, 19), (65535, 1, 0), (65534, 1, 1), (900, 1, 1)],
)
def test_frame_ids_go_round_without_a_zero_and_a_wild_jump_is_one_error(last, this, missing):
    assert len(missing_frames(last, this)) == missing


@pytest.mark.parametrize(
    ("name", "white"), [("Mono10", 1023), ("BayerGB12", 4095), ("BGR16", 65535)]
)
def test_white_is_the_top_of_the_formats_bits(name, white):
    assert (to_bgr(np.full(48, white, "<u2").tobytes(), (4, 4), name) == 255).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pixel_format": "Mono12Packed"}, "not packed"),
        ({"trigger": "line"}, "needs kind"),
        ({"trigger": "motion", "trigger_line": "Line1"}, "trigger_line needs"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        SourceConfig(**SOURCE | settings)
