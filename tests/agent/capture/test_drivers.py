import itertools
import threading
import time

import pytest
from pydantic import ValidationError

from agent.capture import feed
from agent.capture.config import SourceConfig
from agent.capture.drivers import DRIVERS
from agent.capture.drivers.base import CameraDriver
from benchmarks.rig.mosquitto import wait_for
from fedaoi.doctor.camera import check_source
from fedaoi.doctor.permissions import ServiceUser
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
            yield belt(board_image()) | noise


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
