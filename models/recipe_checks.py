"""Settings under which no defect, or only a huge one, could be seen."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from boards.images import scaled_size

Zone = tuple[float, float, float, float]

SMALLEST_DEFECT = 8
"""In pixels at working scale. It is one cell of the detector, and of a reference."""
UNREACHABLE = 0.99
"""No real defect is called with this confidence."""
_SMALL_SCALE, _LEAST_SIDE = 0.2, 320
_MOST_IGNORED = 0.95
_GRID = 200


def blind_reason(
    size_wh: tuple[int, int],
    scale: float | None,
    zones: Sequence[Zone],
    outline: Sequence[tuple[float, float]] = (),
) -> str | None:
    """Why a picture of this full size cannot be inspected so.

    `scale` is None for the model's own, which suits the defects that it was trained on. Without
    `outline`, all of the picture is board.
    """
    width, height = scaled_size(size_wh, scale or 1)
    if scale and scale < _SMALL_SCALE and max(width, height) < _LEAST_SIDE:
        return (
            f"at scale {scale:g} the picture is far too small to show a defect, only "
            f"{width}x{height}: raise the scale"
        )
    if zones and (share := _ignored_share(size_wh, zones, outline)) >= _MOST_IGNORED:
        return f"the ignore zones cover {share:.0%} of the board, so no defect could be found"
    return None


def _ignored_share(
    size_wh: tuple[int, int], zones: Sequence[Zone], outline: Sequence[tuple[float, float]]
) -> float:
    to_grid = _GRID / np.array(size_wh)
    board = np.full((_GRID, _GRID), not outline, np.uint8)
    if outline:
        cv2.fillPoly(board, [(np.array(outline) * to_grid).round().astype(np.int32)], [1])
    whole = int(board.sum())
    corners = (np.reshape(zones, (-1, 2, 2)) * to_grid).clip(0, _GRID).round().astype(int)
    for (left, top), (right, bottom) in corners:
        board[top:bottom, left:right] = 0
    return 1 - int(board.sum()) / max(whole, 1)


def unreachable_classes(thresholds: Mapping[str, float]) -> list[str]:
    """The classes that their thresholds switch off."""
    return [name for name, threshold in thresholds.items() if threshold >= UNREACHABLE]
