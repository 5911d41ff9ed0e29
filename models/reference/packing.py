"""A reference's large arrays as PNG pictures, which hold smooth numbers far better than a zip."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.errors import DataError

_ROW_DIFFERENCES = (
    *(cv2.IMWRITE_PNG_COMPRESSION, 1),
    *(cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_RLE),
    *(cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP),
)
_ZERO = 0x8080
"""The level that stands for 0. Small numbers of either sign then share their high byte."""
_BITS = 14


def as_png(picture: NDArray[Any]) -> NDArray[np.uint8]:
    """The bytes of a PNG file with these 8- or 16-bit levels. It is small if rows are alike."""
    return np.asarray(cv2.imencode(".png", picture, _ROW_DIFFERENCES)[1], np.uint8)


def from_png(data: NDArray[np.uint8]) -> NDArray[Any]:
    """The levels (H, W) of a grey PNG file. Raises `DataError` if it is damaged."""
    if (levels := cv2.imdecode(data, cv2.IMREAD_ANYDEPTH)) is None:
        raise DataError("a picture cannot be decoded")
    return levels


def packed(components: NDArray[np.float32], spread: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """A pixel model's arrays by name. Nothing is lost of one from `PixelLearner.rounded`."""
    levels, steps = np.empty(components.shape, np.uint16), np.empty(len(components), np.float32)
    for number, component in enumerate(components):
        finest = np.ldexp(np.float32(1), np.frexp(cv2.norm(component, cv2.NORM_INF))[1] - _BITS)
        counts, factor = _without_common_factor(np.rint(component / finest).astype(np.int16))
        levels[number], steps[number] = counts.view(np.uint16) + np.uint16(_ZERO), finest * factor
    bits, factor = _without_common_factor(spread.astype(np.float16).view(np.int16))
    return {
        "components.png": as_png(levels.reshape(-1, spread[0].size)),
        "steps": steps,
        "spread.png": as_png(bits.view(np.uint16).reshape(len(spread), -1)),
        "layout": np.array([spread.shape[2], factor]),
    }


def unpacked(arrays: Mapping[str, Any], prefix: str) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """The components and spread whose arrays from `packed` have this prefix to their names."""
    steps, (channels, factor) = arrays[f"{prefix}steps"], arrays[f"{prefix}layout"].tolist()
    levels = from_png(arrays[f"{prefix}components.png"]).reshape(len(steps), -1)
    levels -= _ZERO
    bits = from_png(arrays[f"{prefix}spread.png"]) * factor
    spread = bits.view(np.float16).astype(np.float32).reshape(len(bits), -1, channels)
    return np.multiply(levels.view(np.int16), steps[:, None], dtype=np.float32), spread


def _without_common_factor(counts: NDArray[np.int16]) -> tuple[NDArray[np.int16], int]:
    """The counts divided by the largest power of two that divides them all, and that power."""
    used = int(np.bitwise_or.reduce(counts, axis=None))
    factor = used & -used or 1
    return counts >> factor.bit_length() - 1, factor
