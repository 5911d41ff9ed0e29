"""Recognising a picture that holds only parallel edges, as an empty conveyor does."""

import cv2
import numpy as np

from boards.images import Image
from models.image_quality.sampling import grey


def crosswise_share(overview: Image) -> float:
    """How much of the edges' energy in `overview`, (H, W, 3), runs across their main direction.

    This is the ratio of the structure tensor's eigenvalues: 0 for parallel lines, and 1 for no
    main direction. Each pixel is weighted by its own gradient, so that noise does not count.
    """
    smooth = cv2.GaussianBlur(grey(overview).astype(np.float32), (0, 0), 1.5)
    gradients = np.stack([cv2.Sobel(smooth, -1, *order).ravel() for order in ((1, 0), (0, 1))])
    tensor = (gradients * np.square(gradients).sum(axis=0)) @ gradients.T
    across, along = np.linalg.eigvalsh(tensor.astype(float) + np.eye(2))
    return float(across / along)
