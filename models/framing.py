"""How a model is shown a picture, and how its calls are merged. Training follows the same."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from boards.errors import DataError
from boards.images import image_size
from boards.samples import Sample

DetectionMethod = Literal["two-pass", "one-pass", "ultralytics"]


class Framing(BaseModel):
    """How pictures are sized and passed to a network. A model of format 1 has the default."""

    model_config = ConfigDict(frozen=True)

    method: DetectionMethod = "two-pass"
    """`two-pass` finds large defects on a smaller copy, `one-pass` leaves them to the network's
    coarser levels, and `ultralytics` also resizes, pads and suppresses as that library does."""
    longest_side: int | None = Field(default=None, ge=32, le=8192)
    """Where set, each picture is fitted to it, and the model's scale is not used."""

    @property
    def is_two_pass(self) -> bool:
        return self.method == "two-pass"

    def scale_for(self, size_wh: tuple[int, int], model_scale: float) -> float:
        """The working scale of a picture, where its product has none of its own."""
        return self.longest_side / max(size_wh) if self.longest_side else model_scale

    def in_words(self, model_scale: float) -> str:
        side = self.longest_side
        return f"with pictures fitted to {side} px" if side else f"at scale {model_scale:g}"

    def at_fixed_scale(self) -> "Framing":
        """This framing without its resizing, for a scale that a user gives for all pictures."""
        return Framing(method=self.method)

    def with_scales(self, samples: Sequence[Sample]) -> list[Sample]:
        """The samples, each with a scale of its own where that depends on its picture."""

        def scaled(sample: Sample) -> Sample:
            if self.longest_side and not sample.scale:
                with suppress(DataError):  # whoever reads the picture itself reports that
                    return replace(sample, scale=self.scale_for(image_size(sample.image), 1))
            return sample

        return [scaled(sample) for sample in samples]


TWO_PASS = Framing()
ONE_PASS = Framing(method="one-pass")
