"""Reads a camera without pause, keeps only the newest frame, and reconnects."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import cv2
import numpy as np

from agent.capture.config import SourceConfig
from agent.capture.drivers import driver_class
from agent.capture.drivers.base import STALE_SECONDS, TimedImage
from agent.capture.source import crop
from boards.bayer import demosaic
from boards.errors import DataError
from boards.images import Image, size_of

log = logging.getLogger(__name__)

_HUNG_SECONDS = 12.0
_RECONNECT_SECONDS = 0.5
_MAX_READERS = 8
_NOISE_SAMPLE = np.s_[::5, ::5]  # enough pixels to see a sensor's noise


@dataclass(frozen=True, eq=False)
class CameraFrame:
    """A camera's picture, cropped to the source's region. Times are on the monotonic clock."""

    image: Image
    received: float
    exposed: float
    unchanged_since: float
    """When this picture was first received, if every frame since has repeated it exactly."""
    frame_id: int | None = None
    fault: str = ""
    """Why it must not be judged. The image is then of no use."""


class Feed:
    """Runs a source's camera driver on a thread of its own."""

    def __init__(
        self, config: SourceConfig, on_frame: Callable[[CameraFrame], None] = lambda _: None
    ) -> None:
        """`on_frame` is told of every frame, on the camera's thread."""
        self._on_frame = on_frame
        self.driver = driver_class(config.kind)(config)
        self.fault = ""
        """Why the camera's frames cannot be used, if the driver knows."""
        self.size_wh: tuple[int, int] | None = None
        """Of the camera's last frame, before cropping."""
        self._config = config
        self._newest: CameraFrame | None = None
        self._newest_sound: CameraFrame | None = None
        self._alive_at = -math.inf
        self._changed = threading.Condition()
        self._readers: list[threading.Thread] = []
        self._started = self._last_progress = time.monotonic()
        self._ended = False
        self._stop = threading.Event()

    def start(self) -> None:
        self._started = time.monotonic()
        self._start_reader()

    def stop(self) -> None:
        self._stop.set()
        self._readers[-1].join(1)

    def newest(self) -> CameraFrame | None:
        """The last sound frame, or None once the picture is no longer live."""
        return self._newest_sound if self.is_alive() else None

    def is_alive(self) -> bool:
        """Whether a sound frame or a sign of life has come lately."""
        return time.monotonic() - self._alive_at < STALE_SECONDS

    def exposed_after(self, moment: float, timeout: float) -> CameraFrame | None:
        """The newest frame, once there is one that was exposed after `moment`."""

        def fresh() -> CameraFrame | None:
            return self._newest if self._newest and self._newest.exposed > moment else None

        with self._changed:
            return self._changed.wait_for(fresh, timeout)

    def problem(self) -> str | None:
        """Why there is no live picture, as an alarm's text."""
        if self._ended:
            return "The video has ended."
        if self.is_alive() or (not self.fault and time.monotonic() - self._started < STALE_SECONDS):
            return None
        return f"No picture from {self.driver.name}. {self.fault or 'Check its cable and power'}."

    def replace_hung_reader(self) -> None:
        """Start a new reader if a read hangs. That cannot be interrupted, so it is left behind."""
        if self.driver.live and time.monotonic() - self._last_progress > _HUNG_SECONDS:
            self._readers = [reader for reader in self._readers if reader.is_alive()]
            if len(self._readers) < _MAX_READERS:
                self._start_reader()

    def _start_reader(self) -> None:
        self._last_progress = time.monotonic()
        self._readers.append(threading.Thread(target=self._run, name="camera", daemon=True))
        self._readers[-1].start()

    def _is_current_reader(self) -> bool:
        return not self._stop.is_set() and self._readers[-1:] == [threading.current_thread()]

    def _run(self) -> None:
        while self._is_current_reader():
            self._last_progress = time.monotonic()
            try:
                self._read_connection()
                self._ended = not self.driver.live
            except (DataError, cv2.error) as error:
                # The alarm must not wait for the picture to go stale: a camera that restarts
                # can be back before then, having missed boards.
                self.fault, self._alive_at = str(error).strip(), -math.inf
            if not self.driver.live:
                return
            self._stop.wait(_RECONNECT_SECONDS)

    def _read_connection(self) -> None:
        with closing(self.driver.frames()) as frames:
            for timed in frames:
                if not self._is_current_reader():
                    return
                self._last_progress = now = time.monotonic()
                if timed is None:
                    self._alive_at, self.fault = now, ""
                else:
                    self._publish(self._frame_of(timed, now))

    def _frame_of(self, timed: TimedImage, now: float) -> CameraFrame:
        image, unchanged_since = timed.image, now
        if timed.fault:
            return CameraFrame(image, now, timed.exposed, now, timed.frame_id, timed.fault)
        if size_of(image) != self.size_wh:
            self.size_wh = size_of(image)
            log.info("The picture from %s is %dx%d", self.driver.name, *self.size_wh)
        region = None if self.driver.crops else self._config.region
        image = crop(demosaic(image, self._config.bayer), region)
        before = self._newest_sound
        if before and np.array_equal(image[_NOISE_SAMPLE], before.image[_NOISE_SAMPLE]):
            unchanged_since = before.unchanged_since
        return CameraFrame(image, now, timed.exposed, unchanged_since, timed.frame_id)

    def _publish(self, frame: CameraFrame) -> None:
        with self._changed:
            self._newest, self.fault = frame, frame.fault.capitalize()
            if not frame.fault:
                self._newest_sound, self._alive_at = frame, frame.received
            self._changed.notify_all()
        self._on_frame(frame)
