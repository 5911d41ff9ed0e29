"""The pictures that a product is taught from, and leaving out those that cannot be used."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from boards.boxes import Boxes
from boards.errors import DataError
from boards.images import Image, image_size, read_bytes, size_of
from models.frame import Frame
from models.golden.alignment import Pose
from models.golden.frame_check import FrameCheck, check_in_view, find_board
from models.golden.geometry import Homography
from models.golden.template import Template
from models.golden.template_builder import spread
from models.image_quality import Measures, check_frame, measure
from models.reference.reference_data import GoodBoard

Result = TypeVar("Result")

_MOST_PIXELS = 6_500_000
"""Larger pictures are halved, unless the product has a scale of its own."""
_LEAST_IN_VIEW = 0.75
_FOR_USUAL_MATCH = 7


@dataclass(eq=False)
class GoodPicture:
    """One picture, and what teaching has found out about it so far."""

    path: Path
    bit_depth: int | None
    confirmed: bool = False
    sha256: str = ""
    problem: str = ""
    places: tuple[tuple[float, float, float, float], ...] = ()
    pose: Homography = field(default_factory=lambda: np.eye(3))

    def frame(self) -> Frame:
        """The picture, read anew each time, so that the pictures need not all be in memory."""
        return Frame.of_file(self.path, self.bit_depth)

    def at(self, scale: float) -> Image:
        """Its pixels at a scale."""
        return self.frame().at(scale)

    def read_hash(self) -> str:
        """Set `sha256` from the file, and return it."""
        self.sha256 = hashlib.sha256(read_bytes(self.path)).hexdigest()
        return self.sha256

    def outcome(self) -> GoodBoard:
        """What a reference keeps of it."""
        unusual = bool(self.places)
        return GoodBoard(
            self.path.name, self.sha256, unusual, self.problem, self.places, self.confirmed
        )

    def suspect(self, places: Boxes) -> None:
        """Note where it is unlike the other boards, and leave it out unless it is confirmed."""
        corners = places.clipped(image_size(self.path)).xyxy.round().astype(int).tolist()
        self.places = tuple(map(tuple, corners))
        if not self.confirmed:
            where = "; ".join("x {0}-{2}, y {1}-{3}".format(*box) for box in corners)
            self.problem = f"it is unlike the other good boards at {where}"

    @contextmanager
    def left_out_on_error(self) -> Iterator[None]:
        """A `DataError` in this block becomes the picture's problem."""
        try:
            yield
        except DataError as error:
            self.problem = str(error).removeprefix(f"{self.path}: ")


def usable(pictures: Sequence[GoodPicture]) -> list[GoodPicture]:
    """Those with no problem, sorted by content, so that neither names nor order matter."""
    if sound := [picture for picture in pictures if not picture.problem]:
        return sorted(sound, key=lambda picture: picture.sha256)
    first = pictures[0]
    raise DataError(f"no good board can be used, such as {first.path.name}: {first.problem}")


def sift(pictures: Sequence[GoodPicture], scale: float | None, pool: Executor) -> float:
    """Leave out unreadable, blank and repeated pictures, and choose the scale to compare at."""
    names: dict[str, str] = {}
    pixels = []
    for picture in pictures:
        with picture.left_out_on_error():
            if picture.read_hash() in names:
                raise DataError(f"it is a copy of {names[picture.sha256]}")
            names[picture.sha256] = picture.path.name
            pixels.append(np.prod(image_size(picture.path)))
    readable = usable(pictures)
    own_scale = min(scale or 1.0, 1.0)
    while scale is None and np.median(pixels) * own_scale**2 > _MOST_PIXELS:
        own_scale /= 2
    _of_each(lambda picture: check_frame(picture.at(own_scale), own_scale), readable, pool)
    return own_scale


def place(
    pictures: Sequence[GoodPicture], template: Template, scale: float, pool: Executor
) -> FrameCheck:
    """Find each pose, leave out what the line would refuse, and set the limits on frames."""
    tried = spread(usable(pictures), _FOR_USUAL_MATCH)
    matches = pool.map(lambda one: template.locator.poses(one.at(scale), 0)[0].match, tried)
    usual = float(np.median([*matches]))

    def pose_and_measures(picture: GoodPicture) -> tuple[Pose, Measures]:
        frame = picture.at(scale)
        pose = find_board(template, frame, scale, usual, (0,))[0]
        check_in_view(pose, _LEAST_IN_VIEW)
        picture.pose = pose.homography
        return pose, measure(frame, template.board_in_frame(picture.pose, size_of(frame)))

    placed = _of_each(pose_and_measures, usable(pictures), pool)
    usable(pictures)
    poses, measures = zip(*placed.values(), strict=True)
    check = FrameCheck.of(template, poses, measures, usual)
    for picture, (pose, measured) in placed.items():
        with picture.left_out_on_error():
            check_in_view(pose, check.least_in_view)
            check.norms.check(measured)
    return check


def _of_each(
    work: Callable[[GoodPicture], Result], pictures: Sequence[GoodPicture], pool: Executor
) -> dict[GoodPicture, Result]:
    """What `work` gives for each picture. One for which it raises `DataError` is left out."""
    results = {}
    for picture, future in [(picture, pool.submit(work, picture)) for picture in pictures]:
        with picture.left_out_on_error():
            results[picture] = future.result()
    return results
