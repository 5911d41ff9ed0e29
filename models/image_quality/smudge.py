"""Blur in one part of a board, as a smudge on the lens or a lifted corner gives."""

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.images import Image
from models.image_quality.errors import UnfitPicture
from models.image_quality.sampling import grey
from models.parallel import parallel_map

_CELL = 8
_WINDOW_CELLS = 3
_LEAST_EDGES = 6
"""In grey levels. A place with less has too little to tell focus by, or only noise."""
_LEAST_KEPT = 0.45
"""Of the share of its edges' strength that the median place has kept."""


def check_smudge(image: Image, golden: Image) -> None:
    """Raise `UnfitPicture` if part of `image` is far softer than in the `golden` laid over it.

    A missing part takes edges away too, so call this only for a board that would pass.
    """
    ours, theirs = parallel_map(_edges, (image, golden))
    telling = theirs > _LEAST_EDGES
    if not telling.any():
        return
    kept = ours[telling] / theirs[telling]
    if kept.min() < _LEAST_KEPT * min(float(np.median(kept)), 1):
        raise UnfitPicture(
            "part of the image is out of focus: clean the lens, and check that the board lies flat"
        )


def _edges(image: Image) -> NDArray[np.float32]:
    """The mean Laplacian in overlapping windows of 48 px. Halving first takes most noise away."""
    half = cv2.resize(grey(image), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    edges = np.abs(cv2.Laplacian(half, cv2.CV_32F))
    cells = cv2.resize(edges, None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.blur(cells, (_WINDOW_CELLS, _WINDOW_CELLS)), np.float32)
