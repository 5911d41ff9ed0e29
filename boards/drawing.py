"""Boxes drawn onto an image, for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from boards.boxes import Boxes, Floats, intersections
from boards.images import Image, size_of

RED = (60, 60, 255)
WHITE = (255, 255, 255)
_FONT, _FONT_SIZE = cv2.FONT_HERSHEY_SIMPLEX, 0.48


def draw_boxes(
    image: Image, boxes: Boxes, colour: tuple[int, int, int] = RED, captions: bool = True
) -> Image:
    """A copy of `image` with each box outlined and named. Neither covers what is inside a box.

    A caption is left out where it has no free place beside its box.
    """
    canvas, weight = image.copy(), _weight(image)
    outlines = boxes.xyxy.round() + (weight + 1) * np.array([-1, -1, 1, 1], np.float32)
    for left, top, right, bottom in outlines.astype(int).tolist():
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, weight)
    if not captions:
        return canvas
    taken = outlines
    for outline, label, score in zip(outlines, boxes.labels, boxes.confidence, strict=True):
        text = label if score >= 1 else f"{label} {score:.2f}"
        (width, height), below = cv2.getTextSize(text, _FONT, _FONT_SIZE * weight, 1)
        size_wh = width + 2 * weight, height + below + weight
        if len(place := _free_place(outline, size_wh, size_of(image), taken)):
            left, top, right, bottom = place[0].astype(int).tolist()
            canvas[top:bottom, left:right] = colour
            draw_text(canvas, text, (left + weight, bottom - below), WHITE, weight)
            taken = np.vstack([taken, place])
    return canvas


def draw_text(
    canvas: Image, text: str, at_xy: tuple[int, int], colour: tuple[int, int, int], weight: int = 1
) -> None:
    """Write one line onto `canvas`, with its baseline starting at `at_xy`."""
    cv2.putText(canvas, text, at_xy, _FONT, _FONT_SIZE * weight, colour, 1, cv2.LINE_AA)


def _free_place(
    box: Floats, size_wh: tuple[int, int], image_wh: tuple[int, int], taken: Floats
) -> Floats:
    """The first place above, below or beside `box` that is clear of `taken`: (1, 4), or (0, 4)."""
    (left, top, right, bottom), (width, height) = box, size_wh
    corners = [(x, y) for y in (top - height, bottom) for x in (left, right - width)]
    corners += [(x, y) for x in (right, left - width) for y in (top, bottom - height)]
    inside = np.clip(corners, 0, np.maximum(np.subtract(image_wh, size_wh), 0))
    places = np.hstack([inside, inside + size_wh]).astype(np.float32)
    return places[~intersections(places, taken).any(axis=1)][:1]


def draw_outline(image: Image, corners: Sequence[tuple[float, float]]) -> Image:
    """A copy of `image` with a polygon on it, light on dark so that it shows on any colour."""
    canvas, points = image.copy(), np.round(corners).astype(np.int32)
    for colour, weight in (((0, 0, 0), 3 * _weight(image)), (WHITE, _weight(image))):
        cv2.polylines(canvas, [points], True, colour, weight, cv2.LINE_AA)
    return canvas


def _weight(image: Image) -> int:
    return max(1, round(max(image.shape[:2]) / 900))
