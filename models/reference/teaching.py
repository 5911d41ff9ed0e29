"""Teaching a product from its good boards, with no labels and nothing to tune."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from boards.errors import DataError
from boards.images import (
    Image,
    bit_depth_of,
    decode_image,
    image_size,
    read_bytes,
    read_image,
    size_of,
)
from models.backbone.graph import build_graph
from models.detector.detection import Detection
from models.folder import ModelFolder
from models.image_quality import Measures, Norms, check_frame, check_mosaic, measure
from models.reference import known_calls, storage
from models.reference.admission import Admission, find_board, least_in_view
from models.reference.calibration import DEFAULT_FALSE_REJECTS, Calibration
from models.reference.comparison import FEATURE_LEVELS, Describer, Description
from models.reference.findings import Scaled, at_full_size, named_calls
from models.reference.knowledge import GoodBoard, Knowledge
from models.reference.known_calls import KnownCalls
from models.reference.reference import Reference
from models.reference.registration import Homography, projected, warp_boxes, zoom
from models.reference.survey import Survey, survey
from models.reference.tolerances import learn

MAX_BOARDS = 200
_MOST_PIXELS = 6_500_000
"""Larger pictures are halved, unless the product has a scale of its own."""
_KEPT_PIXELS = 30_000_000
"""Boards are measured twice. This many pixels of them are kept for the second time."""
_LEAST_IN_VIEW = 0.75
_ENOUGH_TO_COMPARE = 4


@dataclass(eq=False)
class _Picture:
    path: Path
    bit_depth: int | None
    sha256: str = ""
    problem: str = ""
    unusual: bool = False
    pose: Homography = field(default_factory=lambda: np.eye(3))

    def at(self, scale: float) -> Image:
        return decode_image(
            read_bytes(self.path), self.path.name, scale, check_mosaic, self.bit_depth
        )


def teach(
    pictures: Sequence[Path],
    backbone: Path,
    model: ModelFolder,
    *,
    scale: float | None = None,
    anchor: Path | None = None,
    outline: Sequence[tuple[float, float]] | None = None,
    bit_depth: int | None = None,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Reference:
    """A reference from pictures of 1 to `MAX_BOARDS` good boards, in any order.

    `backbone` is the file from `find_backbone`. The reference takes the pixel coordinates of the
    `anchor` picture, and `outline`, in those coordinates, replaces the one that would be found.
    `progress` is told the share that is done. A picture that cannot be used is left out, and
    `Reference.boards` says why.
    """
    if not 1 <= len(pictures) <= MAX_BOARDS:
        raise DataError(f"a product is taught from 1 to {MAX_BOARDS} boards, not {len(pictures)}")
    report = progress or (lambda _: None)
    graphs = {name: build_graph(backbone, level.stages) for name, level in FEATURE_LEVELS.items()}
    bit_depth = bit_depth or bit_depth_of(pictures)
    given = [_Picture(path, bit_depth) for path in pictures]
    own_scale = _sift(given, scale)
    surveyed = survey(
        [partial(picture.at, own_scale) for picture in _usable(given)],
        None if anchor is None else read_image(anchor, own_scale),
        None if outline is None else projected(np.array(outline, float), zoom(own_scale)),
    )
    report(0.15)
    admission = _place(given, surveyed, own_scale)
    canvas, usable = surveyed.canvas, _usable(given)
    report(0.25)

    describe = Describer(canvas, graphs, threads)
    kept: dict[int, Description] = {}
    steps = iter(np.linspace(0.25, 0.8, 2 * len(usable)).tolist())

    def described() -> Iterator[Description]:
        for index, picture in enumerate(usable):
            board = kept.pop(index, None) or describe(
                canvas.view(picture.at(own_scale), picture.pose)
            )
            if (index + 1) * np.prod(canvas.window_wh) <= _KEPT_PIXELS:
                kept[index] = board
            report(next(steps))
            yield board

    learned = learn(described, describe.template_planes())
    kept.clear()
    calibration = Calibration.of(learned.left_out)
    if len(usable) >= _ENOUGH_TO_COMPARE:
        scores = [calibration.standardised(*pair) for pair in learned.left_out.items()]
        for picture, worst in zip(usable, np.max(scores, axis=0), strict=True):
            picture.unusual = bool(worst >= calibration.limit(DEFAULT_FALSE_REJECTS))

    detection, calls = Detection(model, threads), []
    detect = partial(detection.against, min_score=known_calls.MIN_SCORE)
    for picture in usable:
        frame = detected = Scaled(picture.at(own_scale), own_scale)
        detector_scale = scale or model.manifest.scale_for(image_size(picture.path))
        if detector_scale != own_scale:
            detected = Scaled(picture.at(detector_scale), detector_scale)
        found, _ = named_calls(canvas, picture.pose, frame, detected, detect)
        calls.append(warp_boxes(found, np.linalg.inv(at_full_size(picture.pose, own_scale))))
        report(0.8 + 0.2 * len(calls) / len(usable))

    sources = [picture.sha256 for picture in usable], canvas.outline.round(1).tolist()
    version = json.dumps([storage.FORMAT_VERSION, *sources, scale, bit_depth, model.manifest.id])
    knowledge = Knowledge(
        id=hashlib.sha256(version.encode()).hexdigest()[:12],
        model=model.manifest.id,
        scale=own_scale,
        anchored=surveyed.anchored,
        boards=tuple(GoodBoard(p.path.name, p.sha256, p.unusual, p.problem) for p in given),
        canvas=canvas,
        admission=admission,
        graphs=graphs,
        comparison=learned.comparison,
        calibration=calibration,
        known_calls=KnownCalls.of(calls),
        variation=learned.variation,
        bit_depth=bit_depth,
    )
    return Reference(knowledge, threads)


def _usable(pictures: Sequence[_Picture]) -> list[_Picture]:
    """In the order of their contents, so that neither names nor order change the reference."""
    if usable := [picture for picture in pictures if not picture.problem]:
        return sorted(usable, key=lambda picture: picture.sha256)
    first = pictures[0]
    raise DataError(f"no good board can be used, such as {first.path.name}: {first.problem}")


def _sift(pictures: Sequence[_Picture], scale: float | None) -> float:
    """Leave out unreadable, blank and repeated pictures, and choose the scale to compare at."""
    names: dict[str, str] = {}
    pixels = []
    for picture in pictures:
        try:
            picture.sha256 = hashlib.sha256(read_bytes(picture.path)).hexdigest()
            # A copy would vouch for its twin, and so set the threshold too low.
            if picture.sha256 in names:
                raise DataError(f"it is a copy of {names[picture.sha256]}")
            names[picture.sha256] = picture.path.name
            pixels.append(np.prod(image_size(picture.path)))
        except DataError as error:
            picture.problem = str(error).removeprefix(f"{picture.path}: ")
    usable = _usable(pictures)
    own_scale = min(scale or 1.0, 1.0)
    while scale is None and np.median(pixels) * own_scale**2 > _MOST_PIXELS:
        own_scale /= 2
    for picture in usable:
        try:
            check_frame(picture.at(own_scale), own_scale)
        except DataError as error:
            picture.problem = str(error).removeprefix(f"{picture.path.name}: ")
    return own_scale


def _place(pictures: Sequence[_Picture], surveyed: Survey, scale: float) -> Admission:
    """Find each pose, leave out what the line would refuse, and set the limits on frames."""
    canvas = surveyed.canvas
    placed: list[tuple[_Picture, Measures, float]] = []
    for picture in _usable(pictures):
        frame = picture.at(scale)
        try:
            picture.pose = find_board(canvas, frame, surveyed.usual_match).homography
            if (share := canvas.share_in_view(picture.pose, size_of(frame))) < _LEAST_IN_VIEW:
                raise DataError(f"only {share:.0%} of the board is in the frame")
        except DataError as error:
            picture.problem = str(error)
            continue
        mask = canvas.board_in_frame(picture.pose, size_of(frame))
        placed.append((picture, measure(frame, mask), share))
    _usable(pictures)
    norms = Norms.of([measures for _, measures, _ in placed])
    for picture, measures, _ in placed:
        try:
            norms.check(measures)
        except DataError as error:
            picture.problem = str(error)
    shares = [share for _, _, share in placed]
    return Admission(surveyed.usual_match, least_in_view(shares, canvas), norms)
