"""From placed good pictures to an anomaly model, leaving out those that are unlike the rest."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import cv2
import numpy as np

from boards.boxes import Boxes
from boards.disturbance import disturb
from boards.images import Image
from models.backbone.graph import Backbone
from models.golden.differences import strongest
from models.golden.geometry import degrees_of, downsampled
from models.golden.template import CELL_HALVINGS, AlignedBoard, Template
from models.reference.calibration import Calibration
from models.reference.comparison import FEATURE_SIDE, AnomalyModel, Description, Distances, describe
from models.reference.good_pictures import GoodPicture
from models.reference.learning import ModelFitter, suspect_limit
from models.reference.planes import CellMap
from models.reference.reference import Compared

_KEPT_BYTES = 550_000_000
"""Boards are looked at several times. This much of their descriptions is kept meanwhile."""
_LEAST_REAL, _WITH_COPIES = 4, 8
"""Fewer boards cannot be scored against each other, so disturbed copies of them stand in."""
_MOST_PLACES = 3


@dataclass(frozen=True, eq=False)
class Fitted:
    """What `fit_boards` learns."""

    anomaly_model: AnomalyModel
    calibration: Calibration
    variation: CellMap
    seen: Mapping[GoodPicture, Compared]
    """Each picture as the others see it."""


def fit_boards(
    pictures: Sequence[GoodPicture],
    template: Template,
    scale: float,
    graph: bytes,
    pool: Executor,
    report: Callable[[float], None],
) -> Fitted:
    """Fit and calibrate the model. A suspect gets its `problem`, unless it is confirmed."""

    def compared(number: int, distances: Distances, calibration: Calibration) -> Compared:
        to_frame = template.window_to_frame(pictures[number].pose, scale)
        return Compared(distances, calibration, to_frame, FEATURE_SIDE)

    boards = _Boards(pictures, template, scale, Backbone(graph, 1))
    fitter = ModelFitter(boards.described, boards.count, template.window_board, pool)
    report(0.45)
    suspects = fitter.suspects([degrees_of(picture.pose) for picture in pictures])
    for number, found in suspects.items():
        mark_suspect(pictures[number], compared(number, *found), len(pictures))
    report(0.7)
    left_out = {number for number, picture in enumerate(pictures) if picture.problem}
    model, calibration, distances = fitter.fit(
        [number for number in range(boards.count) if number not in left_out],
        suspects=suspects,
        confirmed=[number for number, picture in enumerate(pictures) if picture.confirmed],
    )
    seen = {one: compared(i, distances[i], calibration) for i, one in enumerate(pictures)}
    return Fitted(model, calibration, boards.variation(left_out), seen)


def mark_suspect(picture: GoodPicture, compared: Compared, boards: int) -> None:
    """Note on one of so many pictures where it is plainly unlike the others."""
    picture.suspect(compared.places(suspect_limit(boards))[:_MOST_PLACES])


class _Boards:
    """The good boards by number, followed by the disturbed copies that a very few need."""

    def __init__(
        self, pictures: Sequence[GoodPicture], template: Template, scale: float, backbone: Backbone
    ) -> None:
        self._pictures = pictures
        self.count = len(pictures) if len(pictures) >= _LEAST_REAL else _WITH_COPIES
        self._template, self._scale, self._backbone = template, scale, backbone
        self._kept: dict[int, Description] = {}
        self._differences: dict[int, Image] = {}

    def described(self, number: int) -> Description:
        if number in self._kept:
            return self._kept[number]
        aligned = self._aligned(number)
        if number not in self._differences:
            difference = strongest(cv2.absdiff(aligned.image, self._template.window_image))
            self._differences[number] = downsampled(difference, CELL_HALVINGS)
        board = describe(aligned, self._backbone)
        size = board.features.nbytes + sum(plane.nbytes for plane in board.planes.values())
        if len(self._kept) * size < _KEPT_BYTES:
            self._kept[number] = board
        return board

    def variation(self, left_out: Collection[int]) -> CellMap:
        taught = [self._differences[one] for one in range(self.count) if one not in left_out]
        return np.asarray(np.mean(taught, axis=0), np.float32)

    def _aligned(self, number: int) -> AlignedBoard:
        picture = self._pictures[number % len(self._pictures)]
        frame, pose = picture.at(self._scale), picture.pose
        if number >= len(self._pictures):
            frame = disturb(frame, Boxes.of(), number)[0]
            pose = self._template.locator.poses(frame, 0, [degrees_of(pose)])[0].homography
        return self._template.aligned(frame, pose)
