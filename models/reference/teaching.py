"""Teaching a product from its good boards, with no labels and nothing to tune."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from boards.boxes import Boxes
from boards.disturbance import disturb
from boards.errors import DataError
from boards.images import Image, bit_depth_of, read_image
from models.backbone.graph import Backbone, build_graph
from models.backbone.int8 import build_int8_graph
from models.classifier import FeatureExtractor, Scene
from models.detector.detection import Detection
from models.folder import ModelFolder
from models.golden.differences import strongest
from models.golden.geometry import degrees_of, downsampled, projected, zoom
from models.golden.located import Located
from models.golden.template import CELL_HALVINGS, AlignedBoard, Template
from models.golden.template_builder import median_board
from models.reference import storage
from models.reference.assembly import shows_parts, varies_as_parts_do
from models.reference.calibration import Calibration
from models.reference.comparison import FEATURE_SIDE, Description, Distances, describe, for_backbone
from models.reference.good_pictures import GoodPicture, place, sift, usable
from models.reference.known_calls import MIN_SCORE, KnownCalls
from models.reference.learning import ModelFitter, suspect_limit
from models.reference.planes import CellMap
from models.reference.reference import Compared, Reference
from models.reference.reference_data import ReferenceData
from models.reference.signatures import UsualPlaces

MAX_BOARDS = 200
_KEPT_BYTES = 550_000_000
"""Boards are looked at several times. This much of their descriptions is kept meanwhile."""
_LEAST_REAL, _WITH_COPIES = 4, 8
"""Fewer boards cannot be scored against each other, so disturbed copies of them stand in."""
_MOST_PLACES = 3
_MOST_FOR_SECOND_LOOK = 32


def teach(
    pictures: Sequence[Path],
    backbone: Path,
    model: ModelFolder,
    *,
    confirmed: Collection[Path] = (),
    scale: float | None = None,
    anchor: Path | None = None,
    outline: Sequence[tuple[float, float]] | None = None,
    bit_depth: int | None = None,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Reference:
    """A reference from pictures of 1 to `MAX_BOARDS` good boards, in any order.

    `backbone` is the file from `find_backbone`. A picture that cannot be used is left out, and so
    is a board that is unlike the rest, unless it is `confirmed`; `Reference.boards` says why. The
    reference takes the pixel coordinates of the `anchor` picture, and `outline`, in those
    coordinates, replaces the one that would be found. `progress` is told the share that is done.
    """
    if not 1 <= len(pictures) <= MAX_BOARDS:
        raise DataError(f"a product is taught from 1 to {MAX_BOARDS} boards, not {len(pictures)}")
    report = progress or (lambda _: None)
    graph = build_graph(backbone)
    bit_depth = bit_depth or bit_depth_of(pictures)
    given = [GoodPicture(path, bit_depth, path in confirmed) for path in pictures]
    own_scale = sift(given, scale)
    median = median_board(
        [partial(picture.at, own_scale) for picture in usable(given)],
        None if anchor is None else read_image(anchor, own_scale),
        None if outline is None else projected(np.array(outline, float), zoom(own_scale)),
    )
    report(0.2)
    template = median.template
    frame_check = place(given, template, own_scale)
    report(0.3)

    fast_graph = build_int8_graph(backbone, for_backbone(template.window_image))
    boards = _Boards(usable(given), template, own_scale, Backbone(fast_graph, threads))
    fitter = ModelFitter(boards.described, boards.count, template.window_board)
    report(0.45)
    suspects = fitter.suspects([degrees_of(picture.pose) for picture in boards.pictures])
    for number, (distances, calibration) in suspects.items():
        picture = boards.pictures[number]
        to_frame = template.window_to_frame(picture.pose, own_scale)
        compared = Compared(distances, calibration, to_frame, FEATURE_SIDE)
        mark_suspect(picture, compared, len(boards.pictures))
    report(0.7)
    left_out = {number for number, picture in enumerate(boards.pictures) if picture.problem}
    anomaly_model, calibration, seen = fitter.fit(
        [number for number in range(boards.count) if number not in left_out],
        suspects=suspects,
        confirmed=[number for number, picture in enumerate(boards.pictures) if picture.confirmed],
    )
    report(0.85)
    usual = {number: seen[number] for number in seen.keys() - left_out}
    usual_places = boards.usual_places(usual, calibration, FeatureExtractor(graph, threads))
    report(0.9)

    taught = usable(given)
    sources = [(picture.sha256, picture.confirmed) for picture in taught]
    settings = template.outline.round(1).tolist(), scale, bit_depth, model.manifest.detector_id
    located = (Located(one.frame(), template, own_scale, one.pose) for one in taught)
    assembled = varies_as_parts_do(calibration) and shows_parts(template)
    data = ReferenceData(
        id=fingerprint(sources, *settings),
        model=model.manifest.detector_id,
        scale=own_scale,
        anchored=median.anchored,
        boards=tuple(picture.outcome() for picture in given),
        template=template,
        frame_check=frame_check,
        graph=fast_graph,
        feature_side=FEATURE_SIDE,
        anomaly_model=anomaly_model,
        calibration=calibration,
        known_calls=KnownCalls.of(calls_on(located, assembled, model, scale, threads)),
        variation=boards.variation(left_out),
        bit_depth=bit_depth,
        usual_places=usual_places,
        settings=fingerprint(outline, scale, model.manifest.detector_id),
    )
    return Reference(data, threads)


def fingerprint(*values: object) -> str:
    """A short hash of some values and of the file format's version."""
    text = json.dumps([storage.FORMAT_VERSION, *values], default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def mark_suspect(picture: GoodPicture, compared: Compared, boards: int) -> None:
    """Note on one of so many pictures where it is plainly unlike the others."""
    picture.suspect(compared.places(suspect_limit(boards))[:_MOST_PLACES])


def for_model(
    reference: Reference,
    model: ModelFolder,
    pictures: Sequence[Path],
    scale: float | None = None,
    threads: int | None = None,
) -> Reference:
    """What teaching again would give for another model, from the reference's good `pictures`."""
    if reference.model == model.manifest.detector_id:
        return reference
    data, located = reference.data, []
    for path in pictures:
        with suppress(DataError):  # teaching would leave it out too
            frame = GoodPicture(path, data.bit_depth).frame()
            located.append(Located.admitted(frame, data.template, data.frame_check, data.scale))
    calls = KnownCalls.of(calls_on(located, reference.is_assembled, model, scale, threads))
    return Reference(replace(data, model=model.manifest.detector_id, known_calls=calls), threads)


def calls_on(
    boards: Iterable[Located],
    assembled: bool,
    model: ModelFolder,
    scale: float | None,
    threads: int | None,
) -> list[Boxes]:
    """The detector's calls on each good board, in the golden picture's pixels."""
    detection, calls = Detection(model, threads), []
    for board in boards:
        own_scale = scale or model.manifest.scale_for(board.frame.size_wh)
        found = detection.on_board(board, own_scale, MIN_SCORE, assembled=assembled)
        calls.append(found.warped(np.linalg.inv(board.full_size_pose)))
    return calls


class _Boards:
    """The good boards by number, followed by the disturbed copies that a very few need."""

    def __init__(
        self, pictures: Sequence[GoodPicture], template: Template, scale: float, backbone: Backbone
    ) -> None:
        self.pictures = pictures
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

    def usual_places(
        self, seen: Mapping[int, Distances], calibration: Calibration, extractor: FeatureExtractor
    ) -> UsualPlaces:
        vectors, places, owners = [], [], []
        real = [number for number in sorted(seen) if number < len(self.pictures)]
        for number in real[:_MOST_FOR_SECOND_LOOK]:
            picture, template, scale = self.pictures[number], self._template, self._scale
            to_frame = template.window_to_frame(picture.pose, scale)
            places.append(Compared(seen[number], calibration, to_frame, FEATURE_SIDE).candidates())
            board = Located(picture.frame(), template, scale, picture.pose)
            vectors.append(extractor.of_calls(Scene.of(board.frame, board, scale), places[-1]))
            owners += [number] * len(places[-1])
        confidence = Boxes.join(places).confidence
        return UsualPlaces(np.concatenate(vectors), confidence, np.array(owners, np.int16))

    def variation(self, left_out: Collection[int]) -> CellMap:
        taught = [cells for number, cells in self._differences.items() if number not in left_out]
        return np.asarray(np.mean(taught, axis=0), np.float32)

    def _aligned(self, number: int) -> AlignedBoard:
        picture = self.pictures[number % len(self.pictures)]
        frame, pose = picture.at(self._scale), picture.pose
        if number >= len(self.pictures):
            frame = disturb(frame, Boxes.of(), number)[0]
            pose = self._template.locator.poses(frame, 0, [degrees_of(pose)])[0].homography
        return self._template.aligned(frame, pose)
