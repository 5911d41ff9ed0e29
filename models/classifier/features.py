"""What has changed at a place, as one vector.

A close view gives what the backbone finds in the change and not on the golden board there, so it
describes the fault and not the product. ResAD (Yao et al., 2024) takes the whole difference; the
features that were lost are left out here, because they describe what the fault happens to cover.
A wider view keeps some of the place's own looks, which tell a cut lead from a chipped body. A few
measurements of colour and shape follow, which ImageNet's features blur.

The backbone sees crops and not the whole board, because a fault may be far smaller than a cell of
a large board's features.
"""

import zlib
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, Floats
from models.backbone.graph import STRIDE, Backbone, Features
from models.classifier.crops import SIDE, Crop, Scene

FEATURES = 459
"""The last is 1 for a place that was seen with no golden board, and otherwise 0."""
VARIANTS = 8
"""An example is learnt as it is, and turned, moved and recoloured: so many ways in all."""
UNIT = 256
"""A vector's length. Its numbers are whole, so that sums are exact in any order."""
Vectors = NDArray[np.int16]

_WIDER, _WIDER_PIXELS = 1.25, 8
_WIDE_WEIGHT, _MEASUREMENT_WEIGHT = 0.7, 0.1
_GOLDEN_SHARE = 0.6
"""The share of the golden board's features that is taken from those of the wider view."""
_PIXELS_XY = np.indices((SIDE, SIDE)).reshape(2, -1)


class FeatureExtractor:
    """Turns calls into feature vectors. `graph` is the backbone, from `build_graph`."""

    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self.graph = graph
        self._backbone = Backbone(graph, threads)

    def of_calls(self, scene: Scene, calls: Boxes) -> Vectors:
        """The vectors (N, FEATURES) of boxes in full-size pixels."""
        vectors = [
            self._vector(scene.crop(close), scene.crop(wide), scene)
            for close, wide in _views(scene, calls)
        ]
        return np.array(vectors, np.int16).reshape(-1, FEATURES)

    def of_examples(self, scene: Scene, faults: Boxes) -> Vectors:
        """The vectors (N, VARIANTS, FEATURES) of augmented faults, each first as in `of_calls`."""
        vectors = [
            self._vector(*crops, scene)
            for close, wide in _views(scene, faults)
            for crops in zip(_variants(scene, close), _variants(scene, wide), strict=True)
        ]
        return np.array(vectors, np.int16).reshape(-1, VARIANTS, FEATURES)

    def _vector(self, close: Crop, wide: Crop, scene: Scene) -> Vectors:
        image, golden, weights = self._features(close)
        gained = _centred(np.sqrt(np.tensordot(weights, (image - golden).clip(0), 2)))
        image, golden, weights = self._features(wide)
        own, usual = (np.sqrt(np.tensordot(weights, one, 2)) for one in (image, golden))
        # The two views share one set of numbers, which keeps the sums a quarter of the size.
        # Moving the second and changing every other sign makes it nearly orthogonal to the first.
        around = np.roll(_centred(own - _GOLDEN_SHARE * usual), 97)
        around[1::2] *= -1
        both = _unit(gained + _WIDE_WEIGHT * around)
        vector = _unit(np.hstack([both, _MEASUREMENT_WEIGHT * _measurements(close)]))
        return np.append(np.round(vector * UNIT), scene.golden is None).astype(np.int16)

    def _features(self, crop: Crop) -> tuple[Features, Features, Floats]:
        """Those of the frame and of the golden board, and a weight for each cell's change."""
        image, golden = self._backbone(crop.image), self._backbone(crop.golden)
        return image, golden, _in_box(crop) * np.square(image - golden).sum(axis=2)


def _views(scene: Scene, calls: Boxes) -> Iterator[tuple[Floats, Floats]]:
    """For each call, the boxes of its close view and its wider view."""
    reach = (calls.sizes_wh * _WIDER + _WIDER_PIXELS / scene.scale) / 2
    wide = np.hstack([calls.centres_xy - reach, calls.centres_xy + reach])
    return zip(scene.changed_parts(calls).xyxy, wide, strict=True)


def _in_box(crop: Crop) -> Floats:
    """A weight for each cell of the crop's features, which falls off outside the call's box."""
    steps = (np.arange(SIDE // STRIDE) + 0.5) * STRIDE / SIDE - 0.5
    across, down = np.exp(-0.5 * (steps / (crop.box_wh[:, None] / 2.5 + 1 / 16)) ** 2)
    return np.outer(down, across)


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


def _measurements(crop: Crop) -> Floats:
    """Of the pixels that changed most: the change in colour, its strength, shape and size."""
    change = cv2.GaussianBlur(crop.image.astype(np.float32) - crop.golden, (0, 0), 1.2)
    box = cv2.resize(_in_box(crop), (SIDE, SIDE))
    weights = (np.abs(change).mean(axis=2) ** 3 * box).ravel() + 1e-6
    weights /= weights.sum()
    shift = weights @ change.reshape(-1, 3)
    width, length = np.sqrt(np.linalg.eigvalsh(np.cov(_PIXELS_XY, aweights=weights, ddof=0)) + 0.5)
    solidity = 1 / (12 * width * length * np.square(weights).sum())
    ratios = (np.abs(shift).mean() + 4) / 32, length / width, solidity, np.sqrt(crop.side / 48)
    colour = weights @ crop.image.reshape(-1, 3) / 128 - 1
    return np.hstack([_unit(shift), np.log(ratios), colour])


def _centred(vector: NDArray[np.floating]) -> Floats:
    return _unit(np.asarray(vector - vector.mean(), np.float32))


def _unit(vector: Floats) -> Floats:
    return vector / np.float32(np.linalg.norm(vector) + 1e-9)
