"""A USB camera, or any other that has a Video4Linux driver."""

import logging
import time
from pathlib import Path

import cv2

from agent.capture.drivers.base import CameraDriver, CameraSettings, Frames, TimedImage
from agent.capture.drivers.opencv import read_frames
from boards.errors import DataError
from boards.images import size_of

log = logging.getLogger(__name__)

_V4L2_MANUAL_EXPOSURE = 1
_OLDEST_BUFFER_SECONDS = 60
_LARGEST_WH = 16384, 16384
"""Video4Linux takes the mode that is nearest to the one asked for."""
_OPENCV_WH = 640, 480


class UsbDriver(CameraDriver):
    """A USB camera, read through OpenCV and Video4Linux."""

    keys = frozenset({"device", "resolution", "exposure"})
    advice = "Close other programs that use it, and check source.device."

    @classmethod
    def validate(cls, settings: CameraSettings) -> None:
        if isinstance(settings.device, str) and not settings.device.startswith("/"):
            raise ValueError('device should be an index such as 0, or a path such as "/dev/video0"')

    @property
    def name(self) -> str:
        return f"camera {self.settings.device}"

    @property
    def device_file(self) -> Path:
        device = self.settings.device
        return Path(f"/dev/video{device}" if isinstance(device, int) else device)

    def frames(self) -> Frames:
        capture = cv2.VideoCapture(self.settings.device, cv2.CAP_V4L2)
        if capture.isOpened():
            self._set_mode(capture)
            self._set_exposure(capture)
        for image, stamped in read_frames(capture):
            width, height = size_of(image)
            if self.settings.resolution not in (None, (width, height)):
                raise DataError(f"It gives {width}x{height}, not source.resolution")
            # Video4Linux stamps each buffer by the monotonic clock, but some drivers do not.
            now = time.monotonic()
            yield TimedImage(image, stamped if 0 <= now - stamped < _OLDEST_BUFFER_SECONDS else now)

    def _wanted_size(self) -> tuple[int, int] | None:
        resolution, region = self.settings.resolution, self.settings.region
        if resolution is None and region:
            # A region that fits OpenCV's default size was probably measured at that size. In a
            # larger picture it would cover only a corner.
            left, top, width, height = region
            if left + width <= _OPENCV_WH[0] and top + height <= _OPENCV_WH[1]:
                return None
        return resolution or _LARGEST_WH

    def _set_mode(self, capture: cv2.VideoCapture) -> None:
        if size_wh := self._wanted_size():
            # Most USB cameras reach their full size at a useful rate only when compressing.
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, size_wh[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size_wh[1])

    def _set_exposure(self, capture: cv2.VideoCapture) -> None:
        if (exposure := self.settings.exposure) is not None:
            capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, _V4L2_MANUAL_EXPOSURE)
            if not capture.set(cv2.CAP_PROP_EXPOSURE, exposure):
                log.warning("The camera refused source.exposure = %g", exposure)
