"""Teaching a product from its good boards, with no labels and nothing to tune."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from boards.boxes import Boxes
from boards.errors import DataError
from boards.images import bit_depth_of, read_image
from models.backbone.graph import build_graph
from models.backbone.int8 import build_int8_graph
from models.blas import one_blas_thread
from models.classifier import FeatureExtractor, Scene
from models.classifier.features import Vectors
from models.detector.detection import Detection
from models.folder import ModelFolder
from models.golden.geometry import projected, zoom
from models.golden.located import Located
from models.golden.template_builder import median_board
from models.parallel import helped_by
from models.reference import storage
from models.reference.assembly import shows_parts, varies_as_parts_do
from models.reference.comparison import FEATURE_SIDE, for_backbone
from models.reference.fitting import fit_boards
from models.reference.good_pictures import GoodPicture, place, sift, usable
from models.reference.known_calls import MIN_SCORE, KnownCalls
from models.reference.reference import Reference
from models.reference.reference_data import ReferenceData
from models.reference.signatures import UsualPlaces
from models.runtimes import default_threads

MAX_BOARDS = 200
_MOST_THREADS = 4
"""Each holds a board and a model of its own, which at 5 megapixels take about 150 MB."""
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
    bit_depth = bit_depth or bit_depth_of(pictures)
    given = [GoodPicture(path, bit_depth, path in confirmed) for path in pictures]
    with _pool(threads) as pool:
        graph = pool.submit(build_graph, backbone)
        own_scale = sift(given, scale, pool)
        median = median_board(
            [partial(picture.at, own_scale) for picture in usable(given)],
            None if anchor is None else read_image(anchor, own_scale),
            None if outline is None else projected(np.array(outline, float), zoom(own_scale)),
            pool,
        )
        report(0.2)
        template = median.template
        fast_graph = pool.submit(build_int8_graph, backbone, for_backbone(template.window_image))
        frame_check = place(given, template, own_scale, pool)
        report(0.3)
        fitted = fit_boards(usable(given), template, own_scale, fast_graph.result(), pool, report)
        report(0.8)

        taught = usable(given)
        assembled = varies_as_parts_do(fitted.calibration) and shows_parts(template)
        detect = partial(calls_on, Detection(model, 1), model, scale, assembled)
        extractor = FeatureExtractor(graph.result(), 1)

        def calls_and_places(picture: GoodPicture) -> tuple[Boxes, Boxes, Vectors]:
            """Both need the golden board laid over the picture, which is the slow part."""
            board = Located(picture.frame(), template, own_scale, picture.pose)
            if picture not in taught[:_MOST_FOR_SECOND_LOOK]:
                return detect(board), Boxes.of(), UsualPlaces.none().vectors
            places = fitted.seen[picture].candidates()
            scene = Scene.of(board.frame, board, own_scale)
            return detect(board), places, extractor.of_calls(scene, places)

        calls, places, vectors = zip(*pool.map(calls_and_places, taught), strict=True)
    report(0.9)

    owners = np.repeat(np.arange(len(taught), dtype=np.int16), [*map(len, places)])
    sources = [(picture.sha256, picture.confirmed) for picture in taught]
    settings = template.outline.round(1).tolist(), scale, bit_depth, model.manifest.detector_id
    data = ReferenceData(
        id=fingerprint(sources, *settings),
        model=model.manifest.detector_id,
        scale=own_scale,
        anchored=median.anchored,
        boards=tuple(picture.outcome() for picture in given),
        template=template,
        frame_check=frame_check,
        graph=fast_graph.result(),
        feature_side=FEATURE_SIDE,
        anomaly_model=fitted.anomaly_model,
        calibration=fitted.calibration,
        known_calls=KnownCalls.of(calls),
        variation=fitted.variation,
        bit_depth=bit_depth,
        usual_places=UsualPlaces(np.concatenate(vectors), Boxes.join(places).confidence, owners),
        settings=fingerprint(outline, scale, model.manifest.detector_id),
    )
    return Reference(data, threads)


def fingerprint(*values: object) -> str:
    """A short hash of some values and of the file format's version."""
    text = json.dumps([storage.FORMAT_VERSION, *values], default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:12]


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
    detect = partial(calls_on, Detection(model, threads), model, scale, reference.is_assembled)
    calls = KnownCalls.of([*map(detect, located)])
    return Reference(replace(data, model=model.manifest.detector_id, known_calls=calls), threads)


def calls_on(
    detection: Detection, model: ModelFolder, scale: float | None, assembled: bool, board: Located
) -> Boxes:
    """The detector's calls on a good board, in the golden picture's pixels."""
    own_scale = scale or model.manifest.scale_for(board.frame.size_wh)
    found = detection.on_board(board, own_scale, MIN_SCORE, assembled=assembled)
    return found.warped(np.linalg.inv(board.full_size_pose))


@contextmanager
def _pool(threads: int | None) -> Iterator[Executor]:
    """Threads that each take whole boards, which keeps them busier than sharing each step does."""
    count = min(threads or default_threads(), _MOST_THREADS)
    pool = ThreadPoolExecutor(count, "teaching")
    try:
        with one_blas_thread(), helped_by(pool if count > 1 else None):
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
