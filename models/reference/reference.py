"""A taught product: what its good boards look like, and where a frame is unlike them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from boards.boxes import Boxes
from boards.images import Image, scaled_size, size_of
from boards.samples import STARTER_CLASSES
from models.backbone.graph import STRIDE, Backbone
from models.golden.differences import UNKNOWN
from models.golden.geometry import Homography, Mask, projected, zoom
from models.golden.template import CELL
from models.recipe_checks import Zone
from models.reference import storage
from models.reference.assembly import shows_parts, varies_as_parts_do
from models.reference.calibration import Calibration, confidence, limit
from models.reference.comparison import Description, Distances, describe
from models.reference.reference_data import GoodBoard, ReferenceData
from models.reference.regions import MOST_BOXES, unusual_places
from models.reference.signatures import PLACES

_ORDINARY = -1.5
"""A standardised score that nearly every good board reaches somewhere."""


@dataclass(frozen=True, eq=False)
class Compared:
    """How unusual each place of one board is."""

    distances: Distances
    calibration: Calibration
    to_frame: Homography
    """From the template's window to the full-size frame."""
    feature_side: int

    @cached_property
    def scores(self) -> Distances:
        """Each measure's distances, less what the board and the place are allowed."""
        return Distances(self.calibration.scores(self.distances), self.distances.seen)

    @property
    def worst(self) -> float:
        """The standardised score of the most unusual place."""
        return max(self.calibration.peaks(self.scores.maps).values())

    def places(self, least: float, most: int = MOST_BOXES) -> Boxes:
        """The places with a standardised score of `least`, or else the worst, in the frame."""
        shrunk = max(1, CELL * np.sqrt(self.distances.seen.size) / self.feature_side)
        found = unusual_places(self.scores, self.calibration, least, STRIDE * shrunk, most)
        return found.warped(self.to_frame)

    def candidates(self) -> Boxes:
        """The few most unusual places, however far under the limit, for a second look."""
        places = self.places(_ORDINARY, PLACES)
        return replace(places, labels=(UNKNOWN,) * len(places))


class Reference:
    """What `teach` has learnt of a product, against which its boards are compared.

    Outline, zones and known calls are in the pixels of `golden_picture`.
    """

    def __init__(self, data: ReferenceData, threads: int | None = None) -> None:
        self.data = data
        self._backbone = Backbone(data.graph, threads)
        self._is_warm = False

    @classmethod
    def open(cls, path: Path | str, threads: int | None = None) -> "Reference":
        """Read a reference's file. Raises `ModelError` if it is missing, damaged or too new."""
        return cls(storage.read(Path(path)), threads)

    @cached_property
    def single_threaded(self) -> "Reference":
        """The same reference, for several threads that each compare a board of their own."""
        return Reference(self.data, 1)

    def warm_up(self) -> None:
        """Work out now what is kept from the first board for the rest."""
        if not self._is_warm:
            _ = self.is_assembled
            self.data.template.locator.poses(self.data.template.image, 0)
            self._is_warm = True

    def to_bytes(self) -> bytes:
        """The contents of the file that `open` reads."""
        return storage.encode(self.data)

    @property
    def id(self) -> str:
        """The version: it changes with the good boards, the outline, the scale and the model."""
        return self.data.id

    @property
    def model(self) -> str:
        """The id of the detector whose calls on the good boards are known."""
        return self.data.model

    @property
    def boards(self) -> tuple[GoodBoard, ...]:
        """The pictures that it was given, and what became of each."""
        return self.data.boards

    @property
    def anchored(self) -> bool:
        """Whether the good boards matched the anchor, if teaching was given one."""
        return self.data.anchored

    @property
    def scale(self) -> float:
        """The factor by which pictures are shrunk to be compared."""
        return self.data.scale

    @property
    def size_wh(self) -> tuple[int, int]:
        """The full size of the good boards' pictures."""
        return scaled_size(size_of(self.data.template.image), 1 / self.scale)

    @cached_property
    def outline(self) -> tuple[tuple[float, float], ...]:
        """The corners of the board. Nothing outside them is inspected."""
        corners = projected(self.data.template.outline, zoom(1 / self.scale))
        return tuple((x, y) for x, y in corners.round(1).tolist())

    @cached_property
    def is_assembled(self) -> bool:
        """Whether parts are mounted on the board, so that classes of bare boards do not apply."""
        return self.shows_parts and varies_as_parts_do(self.data.calibration)

    @cached_property
    def shows_parts(self) -> bool:
        """Whether the golden board has what look like the bodies of parts."""
        return shows_parts(self.data.template)

    @property
    def doubted_classes(self) -> tuple[str, ...]:
        """The classes that may name a fault here, but fail no board by themselves."""
        return STARTER_CLASSES if self.is_assembled else ()

    def threshold(self, false_rejects: float) -> float:
        """The confidence from which an unusual place fails a board."""
        return float(np.float32(confidence(limit(false_rejects))))

    def golden_picture(self) -> Image:
        """The median good board, at the size of the pictures."""
        return np.asarray(cv2.resize(self.data.template.image, self.size_wh), np.uint8)

    def variation_map(self) -> Image:
        """The board in grey, tinted from blue where good boards agree to red where they differ."""
        template = self.data.template
        levels = np.log2(self.data.variation.clip(2, 64) / 2) * 51
        heat = cv2.resize(levels.astype(np.uint8), template.window_wh)
        heat = cv2.warpPerspective(heat, template.from_window, size_of(template.image))
        heat = cv2.applyColorMap(heat, cv2.COLORMAP_TURBO)
        grey = cv2.cvtColor(cv2.cvtColor(template.image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        tinted = cv2.copyTo(cv2.addWeighted(grey, 0.45, heat, 0.55, 0), template.board, grey // 2)
        return np.asarray(cv2.resize(tinted, self.size_wh), np.uint8)

    def compare(self, frame: Image, pose: Homography, ignore: Sequence[Zone] = ()) -> Compared:
        """How unusual the board at this pose in `frame` is. Both are at the reference's scale."""
        return self.compared(self.describe(frame, pose, ignore), pose)

    def describe(self, frame: Image, pose: Homography, ignore: Sequence[Zone] = ()) -> Description:
        """The first half of `compare`: the board's features and planes."""
        board = self.data.template.aligned(frame, pose, self._hidden(ignore))
        return describe(board, self._backbone, self.data.feature_side)

    def compared(self, board: Description, pose: Homography) -> Compared:
        """The second half of `compare`: how far those lie from the good boards'."""
        data = self.data
        distances = data.anomaly_model.distances(board)
        to_frame = data.template.window_to_frame(pose, self.scale)
        return Compared(distances, data.calibration, to_frame, data.feature_side)

    def _hidden(self, zones: Sequence[Zone]) -> Mask | None:
        if not zones:
            return None
        template = self.data.template
        left, top = template.origin_xy
        hidden = np.zeros(template.window_wh[::-1], np.uint8)
        in_window = Boxes.of(zones, ["zone"] * len(zones)).moved(self.scale, (-left, -top))
        corners = in_window.clipped(template.window_wh).xyxy.round().astype(int)
        for left, top, right, bottom in corners:
            hidden[top:bottom, left:right] = 1
        return hidden
