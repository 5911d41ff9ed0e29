"""Boards set into a panel, as they come down a line before they are separated."""

from collections.abc import Sequence

import cv2
import numpy as np

from boards.images import Image, size_of

_LAMINATE_BGR = (40, 62, 38)


def panel_of(
    boards: Sequence[Image], columns: int, rail: int = 96, gap: int = 16
) -> tuple[Image, list[tuple[int, int, int, int]]]:
    """The panel, and each board's box with half of the gap around it. Boards go row by row."""
    (width, height), rows = size_of(boards[0]), -(-len(boards) // columns)
    shape = rows * (height + gap) + 2 * rail, columns * (width + gap) + 2 * rail, 3
    panel, boxes = np.full(shape, _LAMINATE_BGR, np.uint8), []
    for x in (rail // 2, shape[1] - rail // 2):  # fiducials, which tell its two ends apart
        cv2.circle(panel, (x, rail // 2), rail // 8, (190, 200, 205), -1)
    for index, board in enumerate(boards):
        left, top = rail + index % columns * (width + gap), rail + index // columns * (height + gap)
        panel[top + gap // 2 :, left + gap // 2 :][:height, :width] = board
        boxes.append((left, top, left + width + gap, top + height + gap))
    return panel, boxes
