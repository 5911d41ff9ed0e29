"""A recording, played once at its own speed as if it were the camera."""

import time

import cv2

from agent.capture.drivers.base import CameraDriver, CameraSettings, Frames, TimedImage
from agent.capture.drivers.opencv import read_frames
from boards.errors import DataError

_USUAL_RATE = 25


class VideoDriver(CameraDriver):
    keys = frozenset({"path"})
    advice = "Check source.path."
    live = False

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__(settings)
        assert settings.path
        self._path = settings.path
        if not self._open().isOpened():
            cause = "not a video" if self._path.exists() else "no such file"
            raise DataError(f"{self._path}: {cause}")

    @classmethod
    def validate(cls, settings: CameraSettings) -> None:
        if settings.path is None:
            raise ValueError('kind = "video" needs a path')

    @property
    def name(self) -> str:
        return self._path.name

    def frames(self) -> Frames:
        video = self._open()
        rate = video.get(cv2.CAP_PROP_FPS)
        period = 1 / (rate if 0 < rate <= 1000 else _USUAL_RATE)
        due = time.monotonic()
        for image, _ in read_frames(video):
            time.sleep(max(0.0, due - time.monotonic()))
            due = time.monotonic() + period
            yield TimedImage(image, time.monotonic())

    def _open(self) -> cv2.VideoCapture:
        return cv2.VideoCapture(str(self._path), cv2.CAP_FFMPEG)
