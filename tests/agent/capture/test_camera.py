import time

import cv2
import numpy as np
import pytest
import zxingcpp

from agent.capture import feed, serials
from agent.capture.config import SourceConfig
from agent.capture.source import Capture, Trigger
from agent.inspection.loop import MAX_WAITING_FRAMES, InspectionLoop
from rig.mosquitto import wait_for
from tests.support.camera import FRAME_WH, StreamCamera, belt
from tests.support.station import board_image, record, running_station


def with_code(frame, text, kind):
    code = np.array(zxingcpp.create_barcode(text, kind).to_image(scale=3))[:120]
    frame = frame.copy()
    frame[40 : 40 + code.shape[0], 90 : 90 + code.shape[1]] = code[..., None]
    return frame


@pytest.mark.parametrize("kind", [zxingcpp.Code128, zxingcpp.QRCode, zxingcpp.DataMatrix])
def test_serial_from_a_code(kind):
    (code,) = serials.read_codes(with_code(belt(board_image()), "SN-42", kind), None)
    assert code.serial == "SN-42"


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_stream_that_stalls_and_returns(tmp_path, scheme):
    picture = with_code(belt(board_image()), "SN-42", zxingcpp.QRCode)
    source = {"kind": "stream", "trigger": "request", "region": [80, 30, 480, 360]}
    with (
        StreamCamera(picture, scheme) as camera,
        running_station(
            tmp_path, source=source | {"url": camera.url}, serial={"barcode": True}
        ) as running,
    ):
        wait_for(lambda: running.http.get("/api/live.jpg").status_code == 200)
        board = running.http.post("/api/trigger").json()
        assert (board["serial"], board["width"], board["height"]) == ("SN-42", 480, 360)

        camera.stalled, stalled_at = True, time.time()
        wait_for(lambda: "source" in running.alarms())
        (alarm,) = running.get("/api/status")["alarms"]
        assert alarm["since"] - stalled_at < 5
        assert running.http.get("/api/live.jpg").status_code == 503
        board = running.http.post("/api/trigger?serial=given").json()
        assert (board["serial"], board["verdict"]) == ("given", "error")

        camera.stalled = False
        wait_for(lambda: not running.alarms())
        assert running.http.post("/api/trigger").json()["verdict"] != "error"
        assert len(running.boards()) == 3


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_stream_that_hands_over_old_frames_does_not_answer_with_the_board_before(
    tmp_path, scheme
):
    before, now = (with_code(belt(board_image()), text, zxingcpp.QRCode) for text in ("old", "new"))
    with (
        StreamCamera(before, scheme) as camera,
        running_station(
            tmp_path,
            source={"kind": "stream", "trigger": "request", "url": camera.url},
            serial={"barcode": True},
        ) as running,
    ):
        wait_for(lambda: running.get("/api/status")["live"])
        assert running.get("/api/status")["camera_size"] == list(FRAME_WH)
        camera.buffering = True
        wait_for(lambda: camera.buffered >= 30)
        camera.show(now)
        answer = running.station.camera.request(Trigger()).progress.result
        wait_for(lambda: camera.buffered >= 34)
        camera.buffering = False
        board = answer.result(60)
        assert board.serial == "new" or (board.verdict, board.serial) == ("error", "")
        wait_for(lambda: running.http.post("/api/trigger").json()["serial"] == "new")


def unchanged_for(running, seconds):
    frame = running.station.camera.feed.newest()
    return frame and frame.received - frame.unchanged_since > seconds


def test_a_frozen_picture_is_an_alarm_unless_it_is_of_a_smooth_empty_belt(tmp_path):
    source = {"kind": "stream", "trigger": "request", "frozen_seconds": 0.3}
    with (
        StreamCamera(belt()) as camera,
        running_station(tmp_path, source=source | {"url": camera.url}) as running,
    ):
        camera.frozen = True
        wait_for(lambda: unchanged_for(running, 1))
        assert running.station.source.problem() is None

        grain = np.random.default_rng(0).integers(8, size=(*FRAME_WH[::-1], 1), dtype=np.uint8)
        camera.show(belt() + grain)
        wait_for(lambda: "frozen" in running.alarms().get("source", ""))
        camera.show(belt())
        wait_for(lambda: not running.alarms())

        camera.show(belt(board_image()))
        wait_for(lambda: "frozen" in running.alarms().get("source", ""))
        assert running.http.get("/api/live.jpg").status_code == 503
        board = running.http.post("/api/trigger").json()
        assert (board["verdict"], "frozen" in board["reason"]) == ("error", True)

        camera.frozen = False
        wait_for(lambda: not running.alarms())
        assert running.http.post("/api/trigger").json()["verdict"] != "error"


@pytest.mark.parametrize(("frozen_seconds", "second"), [(3600, "error"), (0, "pass")])
def test_one_frozen_picture_does_not_pass_two_boards(tmp_path, frozen_seconds, second):
    source = {"kind": "stream", "trigger": "request", "frozen_seconds": frozen_seconds}
    with (
        StreamCamera(belt(board_image())) as camera,
        running_station(tmp_path, source=source | {"url": camera.url}) as running,
    ):
        running.pass_everything()
        camera.frozen = True
        wait_for(lambda: unchanged_for(running, 0.2))
        verdicts = [running.http.post("/api/trigger").json()["verdict"] for _ in range(2)]
        assert verdicts == ["pass", second]


def test_a_video_gives_one_verdict_for_each_board(tmp_path):
    path = tmp_path / "line.avi"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, FRAME_WH)
    for seed in (1, 2):
        for left in [*[-480] * 8, -300, -100, *[80] * 20, 300, 500, 700]:
            video.write(belt(board_image(seed), left))
    video.release()
    source = {"kind": "video", "path": path, "rest_seconds": 0.2}
    with running_station(tmp_path, source=source) as running:
        wait_for(lambda: "ended" in running.alarms().get("source", ""))
        wait_for(lambda: len(running.boards()) >= 2)
        assert [board["verdict"] != "error" for board in running.boards()] == [True, True]


def test_a_password_stays_out_of_the_cameras_name():
    config = SourceConfig(kind="stream", url="rtsp://admin:secret@127.0.0.1:554/main?key=secret")
    assert feed.Feed(config).driver.name == "camera at 127.0.0.1:554"


def test_frames_that_come_too_fast_are_errors_not_losses():
    def judge(capture):
        capture.progress.resolve(record("error" if capture.error else "pass"))

    loop = InspectionLoop(judge, between_boards=lambda: None)
    captures = [Capture("camera", frame=belt()) for _ in range(MAX_WAITING_FRAMES + 2)]
    for capture in captures:
        loop.submit(capture)
    loop.start()
    verdicts = [capture.progress.result.result(30).verdict for capture in captures]
    loop.stop()
    assert verdicts == ["pass"] * MAX_WAITING_FRAMES + ["error"] * 2
