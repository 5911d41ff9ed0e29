"""A network camera's RTSP or HTTP stream, through FFmpeg."""

from urllib.parse import urlsplit

import cv2

from agent.capture.drivers.base import STALE_SECONDS, CameraDriver, CameraSettings, Frames
from agent.capture.drivers.opencv import read_frames

_TIMEOUTS = (
    *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 5000),
    *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, int(1000 * STALE_SECONDS)),
)


class StreamDriver(CameraDriver):
    keys = frozenset({"url"})
    advice = "Check source.url, with its user and password, in a video player."

    @classmethod
    def validate(cls, settings: CameraSettings) -> None:
        if urlsplit(settings.url).scheme not in ("rtsp", "rtsps", "http", "https"):
            raise ValueError('kind = "stream" needs a url that starts with rtsp:// or http://')

    @property
    def name(self) -> str:
        return f"camera at {urlsplit(self.settings.url).netloc.rpartition('@')[2]}"

    def frames(self) -> Frames:
        return read_frames(cv2.VideoCapture(self.settings.url, cv2.CAP_FFMPEG, _TIMEOUTS))
