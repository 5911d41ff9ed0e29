"""Boxes drawn onto an image, for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from boards.boxes import Boxes
from boards.images import Image

RED = (60, 60, 255)
WHITE = (255, 255, 255)


def draw_boxes(
    image: Image, boxes: Boxes, colour: tuple[int, int, int] = RED, captions: bool = True
) -> Image:
    """A copy of `image` with each box outlined and named."""
    canvas = image.copy()
    weight = _weight(image)
    font, size = cv2.FONT_HERSHEY_SIMPLEX, 0.42 * weight
    for xyxy, label, score in zip(boxes.xyxy, boxes.labels, boxes.confidence, strict=True):
        left, top, right, bottom = (round(float(value)) for value in xyxy)
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, weight)
        if not captions:
            continue
        text = label if score >= 1 else f"{label} {score:.2f}"
        (width, height), below = cv2.getTextSize(text, font, size, 1)
        x = max(0, min(left, image.shape[1] - width))
        y = top - below if top > height + below else bottom + height
        cv2.rectangle(canvas, (x, y - height), (x + width, y + below), colour, cv2.FILLED)
        cv2.putText(canvas, text, (x, y), font, size, WHITE, 1, cv2.LINE_AA)
    return canvas


def draw_outline(image: Image, corners: Sequence[tuple[float, float]]) -> Image:
    """A copy of `image` with a polygon on it, light on dark so that it shows on any colour."""
    canvas, points = image.copy(), np.round(corners).astype(np.int32)
    for colour, weight in (((0, 0, 0), 3 * _weight(image)), (WHITE, _weight(image))):
        cv2.polylines(canvas, [points], True, colour, weight, cv2.LINE_AA)
    return canvas


def _weight(image: Image) -> int:
    return max(1, round(max(image.shape[:2]) / 900))
