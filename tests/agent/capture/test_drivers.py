import itertools
import threading
import time

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from agent.capture import feed
from agent.capture.config import SourceConfig
from agent.capture.drivers import DRIVERS
from agent.capture.drivers.base import CameraDriver, TimedImage
from agent.capture.drivers.stream_clock import StreamClock
from agent.capture.drivers.usb import UsbDriver
from boards.images import size_of
from fedaoi.doctor.camera import check_source
from fedaoi.doctor.permissions import ServiceUser
from rig.mosquitto import wait_for
from tests.support.camera import belt
from tests.support.station import board_image, running_station


class DrawnDriver(CameraDriver):
    """All that a new kind of camera has to write."""

    keys = frozenset({"device"})
    advice = "Sharpen the pencil."

    @classmethod
    def validate(cls, settings):
        if settings.device == 0:
            raise ValueError("device should be a serial number")

    @property
    def name(self):
        return f"drawn camera {self.settings.device}"

    def frames(self):
        for noise in itertools.cycle((0, 1)):
            time.sleep(0.02)
            yield TimedImage(belt(board_image()) | noise, time.monotonic())


@pytest.fixture
def drawn(monkeypatch):
    monkeypatch.setitem(DRIVERS, "drawn", f"{__name__}:DrawnDriver")
    return {"kind": "Drawn", "device": "AB-1"}


def test_one_class_and_one_line_give_a_camera_to_the_station_and_the_doctor(tmp_path, drawn):
    source = drawn | {"trigger": "request", "region": [80, 30, 480, 360]}
    finding = check_source(SourceConfig(**source), ServiceUser(tmp_path), running=False)
    assert (finding.state, finding.found) == ("ok", "drawn camera AB-1 gives 480x360")
    with running_station(tmp_path, source=source) as running:
        running.pass_everything()
        board = running.http.post("/api/trigger").json()
    assert (board["source"], board["verdict"], board["width"]) == ("drawn camera AB-1", "pass", 480)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": 0}, "should be a serial number"),
        ({"url": "rtsp://camera"}, 'url does not apply to kind = "drawn"'),
        ({"kind": "painted"}, "'video' or 'drawn'"),
        ({"kind": "usb"}, "device should be an index"),
    ],
)
def test_a_driver_judges_its_own_settings(drawn, settings, message):
    with pytest.raises(ValidationError, match=message):
        SourceConfig(**drawn | settings)


def test_a_read_that_hangs_for_ever_is_left_behind(monkeypatch, drawn):
    release, hangs, frames = threading.Event(), iter([True]), DrawnDriver.frames

    def hanging_once(driver):
        if next(hangs, False):
            release.wait()
        yield from frames(driver)

    monkeypatch.setattr(DrawnDriver, "frames", hanging_once)
    monkeypatch.setattr(feed, "_HUNG_SECONDS", 0.2)
    camera = feed.Feed(SourceConfig(**drawn))
    camera.start()
    assert wait_for(lambda: camera.replace_hung_reader() or camera.newest())
    camera.stop()
    release.set()


@pytest.mark.parametrize("stamped", [True, False])
def test_frames_that_queued_up_keep_their_own_time(stamped):
    clock = StreamClock()
    for number in range(200):
        exposed = number / 20
        # The link stalls from 3 to 5 seconds, and then carries 100 frames a second.
        received = max(exposed, 5 + (number - 60) / 100) if number >= 60 else exposed
        told = clock.exposed(1000 + received, 77 + exposed if stamped else None)
        if number < 10:
            assert told is None
        elif 20 <= number <= 100:
            assert told - 1000 == pytest.approx(exposed, abs=0.02) or told - 1000 < exposed
    if stamped:
        assert told == pytest.approx(1000 + exposed)


def test_a_stream_that_falls_behind_bit_by_bit_is_seen_to_lag():
    clock = StreamClock()
    told = [clock.exposed(number / 15, number / 20) for number in range(150)]
    assert 149 / 15 - told[-1] > 2


class UsbCamera:
    """Stands in for `cv2.VideoCapture`, and picks the nearest mode as Video4Linux does."""

    MODES = (640, 480), (1920, 1080), (2592, 1944)

    def __init__(self, *_):
        self.asked = {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480}
        self.set, self.isOpened, self.release = self.asked.__setitem__, lambda: True, lambda: None

    def get(self, _):
        return 1000 * (time.monotonic() - 0.4)

    def read(self):
        wanted = self.asked[cv2.CAP_PROP_FRAME_WIDTH]
        width, height = min(self.MODES, key=lambda mode: abs(mode[0] - wanted))
        return True, np.zeros((height, width, 3), np.uint8)


@pytest.mark.parametrize(
    ("settings", "size_wh"),
    [
        ({}, (2592, 1944)),
        ({"resolution": [1920, 1080]}, (1920, 1080)),
        ({"region": [40, 0, 600, 480]}, (640, 480)),
        ({"region": [40, 0, 2000, 1500]}, (2592, 1944)),
    ],
)
def test_a_usb_camera_gives_its_largest_picture_and_its_own_time(monkeypatch, settings, size_wh):
    monkeypatch.setattr(cv2, "VideoCapture", UsbCamera)
    image, exposed, *_ = next(UsbDriver(SourceConfig(kind="usb", **settings)).frames())
    assert size_of(image) == size_wh
    assert time.monotonic() - exposed >= 0.4
