"""Reading frames from OpenCV's `VideoCapture`, which several drivers use."""

import time
from collections.abc import Iterator

import cv2
import numpy as np

from agent.capture.drivers.base import STALE_SECONDS
from boards.images import Image

# The alarm says what is wrong once; OpenCV would say it at every retry.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)


def read_frames(capture: cv2.VideoCapture) -> Iterator[tuple[Image, float]]:
    """Each frame with its own timestamp in seconds, until one is missing or overdue.

    Releases `capture` at the end.
    """
    try:
        while True:
            asked = time.monotonic()
            ok, image = capture.read()
            # After a read has timed out, FFmpeg may return an old or partial frame.
            if not ok or time.monotonic() - asked > STALE_SECONDS - 0.1:
                return
            yield np.asarray(image, np.uint8), capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
    finally:
        capture.release()
