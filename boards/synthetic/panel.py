"""Boards set into a panel, as they come down a line before they are separated."""

from collections.abc import Sequence

import cv2
import numpy as np

from boards.images import Image, size_of

_LAMINATE_BGR = (40, 62, 38)
_INKS_BGR = (15, 15, 15), (30, 30, 200), (235, 235, 235), (150, 50, 20)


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


def crossed_out(board: Image, seed: int) -> Image:
    """The board with a hand-drawn X on it. The seed picks black, red, white or blue ink."""
    rng, size = np.random.default_rng(seed), np.array(size_of(board))
    width = round(rng.uniform(0.02, 0.06) * size.min())
    strokes, along = np.zeros(board.shape[:2], np.uint8), np.linspace(0, 1, 20)[:, None]
    for corners in ([[0, 0], [1, 1]], [[1, 0], [0, 1]]):
        start, end = np.abs(corners - rng.uniform(0.05, 0.22, (2, 2)))
        bow = 4 * along * (1 - along) * rng.uniform(-0.02, 0.02, 2)
        points = ((start + (end - start) * along + bow) * size).astype(np.int32)
        cv2.polylines(strokes, [points], False, 255, width, cv2.LINE_AA)
    opacity = strokes[..., None] / 255 * rng.uniform(0.85, 1)
    ink = _INKS_BGR[seed % len(_INKS_BGR)]
    return np.asarray(board * (1 - opacity) + opacity * ink, np.uint8)
