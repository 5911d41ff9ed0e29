"""Small samples of a picture, so that a check costs the same at any size."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image, scaled_size, size_of

TILE = 64
_TILES_A_SIDE = 7
_OVERVIEW_PIXELS = 256 * 256


def overview(image: Image) -> Image:
    """About 65,000 evenly spaced pixels of `image`, in its own shape. None is averaged."""
    scale = min(1, (_OVERVIEW_PIXELS / (image.shape[0] * image.shape[1])) ** 0.5)
    size_wh = scaled_size(size_of(image), scale)
    return np.asarray(cv2.resize(image, size_wh, interpolation=cv2.INTER_NEAREST), np.uint8)


def grey(image: Image) -> Image:
    """Convert BGR, (H, W, 3), to grey, (H, W)."""
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)


def at_crossings(image: Image, rows: NDArray[Any], columns: NDArray[Any]) -> Image:
    """The pixels where these rows and columns cross. `np.ix_` takes four times as long."""
    if image.strides[0] < image.strides[1]:  # transposed, and `take` would first copy it all
        return at_crossings(image.swapaxes(0, 1), columns, rows).swapaxes(0, 1)
    return image[rows].take(columns, axis=1)


def detailed_tiles(image: Image, mask: Image | None = None) -> NDArray[np.float32]:
    """The tile with the most contrast in each part of a grid over `image`: (N, 64, 64) grey.

    With a `mask`, (H, W), only the tiles that it covers best are taken.
    """
    short = [(0, max(0, TILE - side)) for side in image.shape[:2]]
    if min(image.shape[:2]) < TILE:
        image, mask = np.pad(image, [*short, (0, 0)], mode="reflect"), None
    tops, lefts = (
        np.linspace(0, side - TILE, min(side // TILE, 3 * _TILES_A_SIDE)).astype(int)
        for side in image.shape[:2]
    )
    probe = np.arange(4, TILE, 8)
    probes = (tops[:, None] + probe).ravel(), (lefts[:, None] + probe).ravel()
    shape = (len(tops), len(probe), len(lefts), len(probe))
    levels = grey(at_crossings(image, *probes))
    contrast = levels.reshape(shape).std(axis=(1, 3), dtype=np.float32)
    if mask is not None:
        covered = (at_crossings(mask, *probes) > 0).reshape(shape).mean(axis=(1, 3))
        contrast[covered < 0.75 * covered.max()] = -1
    tiles = []
    for rows in _parts(len(tops)):
        for columns in _parts(len(lefts)):
            part = contrast[rows, columns]
            row, column = divmod(int(part.argmax()), part.shape[1])
            if part[row, column] >= 0:
                top, left = tops[rows][row], lefts[columns][column]
                tiles.append(image[top : top + TILE, left : left + TILE])
    return grey(np.vstack(tiles)).reshape(-1, TILE, TILE).astype(np.float32)


def _parts(count: int) -> list[slice]:
    parts = min(count, _TILES_A_SIDE)
    return [slice(count * k // parts, count * (k + 1) // parts) for k in range(parts)]
