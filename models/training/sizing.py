"""From the sizes of the labelled defects to the architecture, scale and crop that suit them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from boards.boxes import Floats
from boards.errors import DataError
from boards.images import image_size
from boards.samples import Sample
from models.detector.scale import nearest_scale, suggest_scale
from models.framing import ONE_PASS, TWO_PASS, Framing
from models.networks.architectures import (
    DEFAULT,
    FOR_CHANGING_CLASSES,
    FOR_MANY_SIZES,
    Architecture,
)

_ONE_LEVEL_SPAN = 5
"""One level sees 96 px, and needs about a fifth of that to tell one small defect from another."""
_SMALL_PIXELS = 16
_LEAST_CROP, _MOST_CROP = 160, 512
_CROP_MARGIN = 1.15
_STRIDE, _LEAST_PICTURE, _PICTURES_MEASURED = 32, 128, 50
_BATCH_PIXELS, _LEAST_BATCH = 10 * _LEAST_CROP**2, 2


@dataclass(frozen=True)
class DefectSizes:
    """How large defects are, in pixels. A twentieth at each end is left out as stray labels."""

    small: float
    """The side of a square with the area of a small defect."""
    median: float
    large: float
    """The longer side of a large defect."""

    @classmethod
    def of(cls, sizes_wh: Floats) -> "DefectSizes":
        """Measure (N, 2) box sizes, of which there is at least one."""
        small, median = np.percentile(sizes_wh.prod(axis=1) ** 0.5, (5, 50)).clip(1)
        return cls(float(small), float(median), float(np.percentile(sizes_wh.max(axis=1), 95)))

    @property
    def fit_one_level(self) -> bool:
        return self.large <= _ONE_LEVEL_SPAN * self.small

    def __str__(self) -> str:
        return f"most defects are {self.small:.0f} to {self.large:.0f} px across"


@dataclass(frozen=True)
class Cropping:
    """The side of a training crop, and how many of them make a step."""

    side: int
    batch: int


def choose_architecture(sizes: DefectSizes, fixed_classes: bool = False) -> tuple[str, str]:
    """The name, and the reason for a person.

    A head with a row for each class is more accurate where all classes are known and in one set,
    which `fixed_classes` says. A class-agnostic one takes a new class with no training.
    """
    if sizes.fit_one_level:
        return DEFAULT, f"{sizes}, which one detection level covers, and that is fastest"
    name = FOR_MANY_SIZES if fixed_classes else FOR_CHANGING_CLASSES
    return name, f"{sizes}, too wide a range for one detection level"


def choose_framing(architecture: Architecture, sizes: DefectSizes) -> Framing:
    """The framing for a new model. One that has been trained keeps its own."""
    one_pass = architecture.pretrained or (architecture.multi_level and not sizes.fit_one_level)
    return ONE_PASS if one_pass else TWO_PASS


def choose_scale(framing: Framing, sizes: DefectSizes, samples: Sequence[Sample]) -> float:
    """The working scale. For one pass, it is the least that keeps small defects visible."""
    if framing.is_two_pass:
        return suggest_scale([sizes.median])
    wanted = min(_SMALL_PIXELS / sizes.small, _MOST_CROP / sizes.large)
    side = _picture_side(samples, 1)
    if side * wanted > _LEAST_CROP:
        return nearest_scale(wanted)
    # So small a picture is one crop, and padding it to the stride would waste much of that.
    return round(max(round(side * wanted / _STRIDE) * _STRIDE, _LEAST_PICTURE) / side, 4)


def choose_cropping(
    architecture: Architecture, framing: Framing, samples: Sequence[Sample], scale: float
) -> Cropping:
    """The size and number of crops. For one pass, a crop holds a large defect whole."""
    if framing.is_two_pass:
        return Cropping(architecture.crop, architecture.batch)
    sizes_wh = [one.boxes.sizes_wh * (one.scale or scale) for one in samples if one.boxes]
    large = DefectSizes.of(np.vstack(sizes_wh)).large if sizes_wh else 0
    wanted = min(max(large * _CROP_MARGIN, _LEAST_CROP), _MOST_CROP)
    wanted = min(wanted, max(_picture_side(samples, scale), _LEAST_PICTURE))
    side = math.ceil(wanted / architecture.stride) * architecture.stride
    return Cropping(side, max(round(_BATCH_PIXELS / side**2), _LEAST_BATCH))


def _picture_side(samples: Sequence[Sample], scale: float) -> float:
    """The longest side at working scale among some of the pictures."""
    sides = []
    for sample in samples[:: len(samples) // _PICTURES_MEASURED + 1]:
        with suppress(DataError):  # whoever reads the picture itself reports that
            sides.append(round(max(image_size(sample.image)) * (sample.scale or scale)))
    return max(sides, default=math.inf)
