"""Reads a camera or stream without pause, keeps only the newest frame, and reconnects."""

import logging
import threading
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

import cv2
import numpy as np

from agent.capture.config import SourceConfig
from agent.capture.source import crop
from boards.errors import DataError
from boards.images import Image

log = logging.getLogger(__name__)

STALE_SECONDS = 3.0
_OPEN_MILLISECONDS = 5000
_READ_MILLISECONDS = 3000
_HUNG_SECONDS = 12.0
_MAX_READERS = 8
_SAMPLED = np.s_[::5, ::5]  # enough pixels to see a sensor's noise
_V4L2_MANUAL_EXPOSURE = 1


@dataclass(frozen=True, eq=False)
class Frame:
    image: Image
    seconds: float
    """On the monotonic clock, when it was read."""
    first_seen: float
    """When this very picture was first read, if the frames since then have all repeated it."""


def camera_name(config: SourceConfig) -> str:
    """For people to read, so without the password that a stream's address may hold."""
    if config.kind == "stream":
        return f"camera at {urlsplit(config.url).netloc.rpartition('@')[2]}"
    return config.path.name if config.path else f"camera {config.device}"


def open_camera(config: SourceConfig) -> cv2.VideoCapture:
    if config.kind == "stream":
        timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _OPEN_MILLISECONDS]
        timeouts += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, _READ_MILLISECONDS]
        return cv2.VideoCapture(config.url, cv2.CAP_FFMPEG, timeouts)
    camera = cv2.VideoCapture(config.device, cv2.CAP_V4L2)
    if config.resolution:
        # Most USB cameras reach their full size at a useful rate only when compressing.
        camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, config.resolution[0])
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, config.resolution[1])
    if config.exposure is not None and camera.isOpened():
        camera.set(cv2.CAP_PROP_AUTO_EXPOSURE, _V4L2_MANUAL_EXPOSURE)
        if not camera.set(cv2.CAP_PROP_EXPOSURE, config.exposure):
            log.warning("The camera refused source.exposure = %g", config.exposure)
    return camera


class Feed:
    def __init__(self, config: SourceConfig) -> None:
        self._config = config
        self._newest: Frame | None = None
        self._changed = threading.Condition()
        self._readers: list[threading.Thread] = []
        self._started = self._last_step = time.monotonic()
        self.fault = ""
        self._stop = threading.Event()
        # The alarm says what is wrong once; OpenCV would say it at every retry.
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)

    def start(self) -> None:
        self._started = time.monotonic()
        self._start_reader()

    def stop(self) -> None:
        self._stop.set()
        self._readers[-1].join(1)

    def newest(self) -> Frame | None:
        """None once the picture is no longer live."""
        frame = self._newest
        return frame if frame and time.monotonic() - frame.seconds < STALE_SECONDS else None

    def after(self, seconds: float, timeout: float) -> Frame | None:
        """The newest frame, once there is one that was read after that moment."""

        def fresh() -> Frame | None:
            return self._newest if self._newest and self._newest.seconds > seconds else None

        with self._changed:
            return self._changed.wait_for(fresh, timeout)

    def problem(self) -> str | None:
        if self.newest() or time.monotonic() - self._started < STALE_SECONDS:
            return None
        advice = self.fault or "Check its cable and power"
        return f"No picture from {camera_name(self._config)}. {advice}."

    def replace_hung_reader(self) -> None:
        """A read can hang for ever and cannot be interrupted, so its thread is left behind."""
        if time.monotonic() - self._last_step > _HUNG_SECONDS:
            self._readers = [reader for reader in self._readers if reader.is_alive()]
            if len(self._readers) < _MAX_READERS:
                self._start_reader()

    def _start_reader(self) -> None:
        self._last_step = time.monotonic()
        self._readers.append(threading.Thread(target=self._run, name="camera", daemon=True))
        self._readers[-1].start()

    def _wanted(self) -> bool:
        return not self._stop.is_set() and self._readers[-1:] == [threading.current_thread()]

    def _run(self) -> None:
        while self._wanted():
            self._last_step = time.monotonic()
            camera = open_camera(self._config)
            try:
                self._read(camera)
            except (DataError, cv2.error) as error:
                self.fault = str(error).strip()
            finally:
                camera.release()
            self._stop.wait(0.5)

    def _read(self, camera: cv2.VideoCapture) -> None:
        while True:
            asked = time.monotonic()
            ok, image = camera.read()
            # After a stall, FFmpeg may hand over an old or partial frame that it still held.
            if not (ok and self._wanted()) or time.monotonic() - asked > STALE_SECONDS - 0.1:
                return
            size_wh = (image.shape[1], image.shape[0])
            if self._config.resolution not in (None, size_wh):
                raise DataError(f"It gives {size_wh[0]}x{size_wh[1]}, not source.resolution")
            self._publish(np.asarray(image, np.uint8))

    def _publish(self, image: Image) -> None:
        self._last_step = first_seen = now = time.monotonic()
        image, before = crop(image, self._config.region), self._newest
        if before and np.array_equal(image[_SAMPLED], before.image[_SAMPLED]):
            first_seen = before.first_seen
        with self._changed:
            self._newest = Frame(image, now, first_seen)
            self.fault = ""
            self._changed.notify_all()


class VideoFeed(Feed):
    """A recording, played once at its own speed as if it were the camera."""

    def __init__(self, config: SourceConfig) -> None:
        super().__init__(config)
        self._ended = False
        self._video = cv2.VideoCapture(str(config.path), cv2.CAP_FFMPEG)
        if not self._video.isOpened():
            cause = "not a video" if config.path and config.path.exists() else "no such file"
            raise DataError(f"{config.path}: {cause}")

    def problem(self) -> str | None:
        return "The video has ended." if self._ended else super().problem()

    def replace_hung_reader(self) -> None:
        pass

    def _run(self) -> None:
        rate = self._video.get(cv2.CAP_PROP_FPS)
        period = 1 / rate if 0 < rate <= 1000 else 0.04
        try:
            while self._wanted():
                due = time.monotonic() + period
                ok, image = self._video.read()
                if not ok:
                    self._ended = True
                    return
                self._publish(np.asarray(image, np.uint8))
                self._stop.wait(due - time.monotonic())
        except DataError as error:
            self.fault = str(error)
        finally:
            self._video.release()
