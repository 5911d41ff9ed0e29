"""A network camera's RTSP or HTTP stream, through FFmpeg."""

import time
from urllib.parse import urlsplit

import cv2

from agent.capture.drivers.base import (
    STALE_SECONDS,
    CameraDriver,
    CameraSettings,
    Frames,
    TimedImage,
)
from agent.capture.drivers.opencv import read_frames
from agent.capture.drivers.stream_clock import StreamClock
from boards.errors import DataError

_TIMEOUTS = (
    *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 5000),
    *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, int(1000 * STALE_SECONDS)),
)
_CATCH_UP_SECONDS = 0.5


class StreamDriver(CameraDriver):
    keys = frozenset({"url", "max_lag_seconds"})
    advice = "Check source.url, with its user and password, in a video player."

    @classmethod
    def validate(cls, settings: CameraSettings) -> None:
        if urlsplit(settings.url).scheme not in ("rtsp", "rtsps", "http", "https"):
            raise ValueError('kind = "stream" needs a url that starts with rtsp:// or http://')

    @property
    def name(self) -> str:
        return f"camera at {urlsplit(self.settings.url).netloc.rpartition('@')[2]}"

    def frames(self) -> Frames:
        url, max_lag = self.settings.url, self.settings.max_lag_seconds
        capture = cv2.VideoCapture(url, cv2.CAP_FFMPEG, _TIMEOUTS)
        # MJPEG over HTTP carries no times. FFmpeg makes some up, at 25 frames a second.
        is_mjpeg = capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"MJPG")
        is_timed = not (is_mjpeg and urlsplit(url).scheme.startswith("http"))
        clock, timely_at = StreamClock(), None
        for image, timestamp in read_frames(capture):
            now = time.monotonic()
            exposed = clock.exposed(now, timestamp if is_timed else None) if max_lag else now
            if exposed is None:
                continue
            if now - exposed <= max_lag:
                timely_at = now
                yield TimedImage(image, exposed)
            elif now - (timely_at := timely_at or now) > _CATCH_UP_SECONDS:
                # A new connection starts from the present.
                raise DataError(f"Its stream lags by {now - exposed:.1f} seconds")
