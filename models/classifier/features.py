"""What has changed at a place, as one vector.

It is what the backbone finds at the place and not on the golden board there, so that it describes
the fault and not the product. ResAD (Yao et al., 2024) takes the whole difference. Features that
were lost are left out here, because they describe what the fault happens to cover.

A few measurements of colour and shape follow, which ImageNet's features blur. The backbone sees a
crop and not the whole board, because a fault may be far smaller than a cell of a large board.
"""

import zlib

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, Floats
from models.backbone.graph import STRIDE, Backbone
from models.classifier.crops import SIDE, Crop, Scene

FEATURES = 459
"""The last is 1 for a place that was seen with no golden board, and otherwise 0."""
VARIANTS = 8
"""An example is learnt as it is, and turned, moved and recoloured: so many ways in all."""
UNIT = 256
"""A vector's length. Its numbers are whole, so that sums are exact in any order."""
Vectors = NDArray[np.int16]

_MEASUREMENT_WEIGHT = 0.1
_PIXELS_XY = np.indices((SIDE, SIDE)).reshape(2, -1)


class FeatureExtractor:
    """`graph` is the backbone, from `build_graph`."""

    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self.graph = graph
        self._backbone = Backbone(graph, threads)

    def of_calls(self, scene: Scene, calls: Boxes) -> Vectors:
        """(N, FEATURES), for boxes in full-size pixels."""
        vectors = [self._vector(scene.crop(box), scene) for box in scene.changed_parts(calls).xyxy]
        return np.array(vectors, np.int16).reshape(-1, FEATURES)

    def of_examples(self, scene: Scene, faults: Boxes) -> Vectors:
        """(N, VARIANTS, FEATURES). The first variant is what `of_calls` gives."""
        crops = (crop for box in scene.changed_parts(faults).xyxy for crop in _variants(scene, box))
        vectors = [self._vector(crop, scene) for crop in crops]
        return np.array(vectors, np.int16).reshape(-1, VARIANTS, FEATURES)

    def _vector(self, crop: Crop, scene: Scene) -> Vectors:
        steps = (np.arange(SIDE // STRIDE) + 0.5) * STRIDE / SIDE - 0.5
        across, down = np.exp(-0.5 * (steps / (crop.box_wh[:, None] / 2.5 + 1 / 16)) ** 2)
        box = np.outer(down, across)
        change = self._backbone(crop.image) - self._backbone(crop.golden)
        # Roots even out the channels.
        roots = np.sqrt(np.tensordot(box * np.square(change).sum(axis=2), change.clip(0), 2))
        pooled = _unit(roots - roots.mean())
        vector = _unit(np.hstack([pooled, _MEASUREMENT_WEIGHT * _measurements(crop, box)]))
        return np.append(np.round(vector * UNIT), scene.golden is None).astype(np.int16)


def _variants(scene: Scene, xyxy: Floats) -> list[Crop]:
    crops = [scene.crop(xyxy)]
    # Seeded by the picture, so that an example is the same whenever and wherever it is learnt.
    rng = np.random.default_rng(zlib.crc32(crops[0].image.tobytes()))
    for number in range(1, VARIANTS):
        crop = scene.crop(xyxy, rng).turned(number % 4, number >= 4)
        # Only a golden board tells the fault from the board that is to be recoloured.
        recolours = scene.golden is not None and number.bit_count() % 2
        crops.append(crop.recoloured(rng) if recolours else crop)
    return crops


def _measurements(crop: Crop, box: Floats) -> Floats:
    """Of the pixels that changed most: the change in colour, its strength, shape and size."""
    change = cv2.GaussianBlur(crop.image.astype(np.float32) - crop.golden, (0, 0), 1.2)
    weights = (np.abs(change).mean(axis=2) ** 3 * cv2.resize(box, (SIDE, SIDE))).ravel() + 1e-6
    weights /= weights.sum()
    shift = weights @ change.reshape(-1, 3)
    width, length = np.sqrt(np.linalg.eigvalsh(np.cov(_PIXELS_XY, aweights=weights, ddof=0)) + 0.5)
    solidity = 1 / (12 * width * length * np.square(weights).sum())
    ratios = (np.abs(shift).mean() + 4) / 32, length / width, solidity, np.sqrt(crop.side / 48)
    colour = weights @ crop.image.reshape(-1, 3) / 128 - 1
    return np.hstack([_unit(shift), np.log(ratios), colour])


def _unit(vector: Floats) -> Floats:
    return vector / np.float32(np.linalg.norm(vector) + 1e-9)
