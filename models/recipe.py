"""How one product is inspected."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from boards.errors import DataError
from boards.images import bit_depth_of, read_image
from boards.samples import Sample
from models.classifier import Classifier
from models.frame import Frame
from models.golden import Golden
from models.golden.located import Located
from models.golden.template import CELL
from models.reference import DEFAULT_FALSE_REJECTS, Reference
from models.reference.critical import with_critical_zones
from models.reference.reference import Compared
from models.reference.signatures import Signatures, signatures_for
from models.reference.storage import is_reference


@dataclass(frozen=True)
class Recipe:
    """How one product is inspected."""

    scale: float | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Replaces the model's, class by class."""
    golden: Golden | None = None
    ignore: tuple[tuple[float, float, float, float], ...] = ()
    """Zones as xyxy, in the golden board's pixels where there is one, else in the frame's."""
    floor: float = 0.08
    """Near misses are reported down to this score."""
    skip_unchanged: bool = True
    """The detector runs only where the frame differs from the golden board."""
    reference: Reference | None = None
    """Taught from good boards. It takes the place of `golden`."""
    false_rejects: float = DEFAULT_FALSE_REJECTS
    """The share of good boards that the reference may be expected to fail."""
    bit_depth: int | None = None
    """How many bits of a 16-bit file the camera uses. By default, as many as in the reference."""
    classifier: Classifier | None = None
    """Names the calls in place of the model's own."""
    second_look: bool = True
    """Whether a reference's most unusual places are also compared with the known faults."""
    critical: tuple[tuple[float, float, float, float], ...] = ()
    """Zones as xyxy, in the golden board's pixels, which a reference judges more strictly."""
    critical_limits: tuple[Mapping[str, float], ...] = ()
    """For each of those, the limits that it was marked with. By default, the reference's own."""

    @classmethod
    def of_file(
        cls, path: Path, threads: int | None = None, bit_depth: int | None = None
    ) -> "Recipe":
        """The default recipe for a reference's file, or for a golden board's picture.

        Raises `ModelError` for a reference that cannot be used, and `DataError` for a picture.
        """
        if is_reference(path):
            return cls(reference=Reference.open(path, threads), bit_depth=bit_depth)
        bit_depth = bit_depth or bit_depth_of([path])
        picture = read_image(path, bit_depth=bit_depth)
        try:
            return cls(golden=Golden(picture), bit_depth=bit_depth)
        except DataError as error:
            raise DataError(f"{path}: {error}") from error

    @property
    def file_bits(self) -> int | None:
        """The depth at which 16-bit files are read, or None if each must be judged by itself."""
        return self.bit_depth or (self.reference.data.bit_depth if self.reference else None)

    def prepare(self, classifier: Classifier | None) -> None:
        """Work out now what the first board would otherwise wait for. Safe from any thread.

        `classifier` serves unless the recipe has its own, here and in `signatures`.
        """
        if self.reference:
            self.reference.warm_up()
            self.signatures(classifier)

    def signatures(self, classifier: Classifier | None) -> Signatures | None:
        """The filters for the second look, if there is one. The first call fits them."""
        if self.reference and self.second_look:
            return signatures_for(self.reference.data.usual_places, self.classifier or classifier)
        return None

    def locate(self, frame: Frame, scale: float) -> Located | None:
        """The board in a frame whose working scale is `scale`; None with nothing to align it to.

        Raises `DataError` unless the frame shows one whole board, fit to be judged.
        """
        if self.reference:
            data = self.reference.data
            return Located.admitted(frame, data.template, data.frame_check, data.scale)
        return Located.admitted(frame, *self.golden.at(scale), scale) if self.golden else None

    def compare(self, board: Located) -> Compared:
        """How unusual each place of a located board is, by the reference and the zones."""
        assert self.reference
        compared = self.reference.compare(board.frame.at(board.scale), board.pose, self.ignore)
        if not self.critical:
            return compared
        left, top = self.reference.data.template.origin_xy
        in_window = np.array(self.critical) * self.reference.scale - (left, top, left, top)
        stricter = with_critical_zones(
            compared.calibration,
            compared.distances.seen.shape,
            in_window / CELL,
            self.critical_limits,
        )
        return replace(compared, calibration=stricter)


def recipes_for_samples(
    recipe: Recipe | None = None, scale: float | None = None
) -> Callable[[Sample], Recipe]:
    """How each labelled board is inspected: by `recipe`, or else with its own golden board.

    A sample's own scale comes before `scale`, and that before the recipe's. The function raises
    `DataError` for a golden board that cannot be used.
    """
    recipe_in = lru_cache(maxsize=8)(Recipe.of_file)

    def recipe_for(sample: Sample) -> Recipe:
        own = recipe or (recipe_in(sample.golden) if sample.golden else Recipe())
        return replace(own, scale=sample.scale or scale or own.scale)

    return recipe_for
