"""A board in, a verdict out. Nothing here imports torch."""

import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, areas, intersections
from boards.errors import DataError
from boards.images import Image, read_bytes
from models.blas import one_blas_thread
from models.classifier import Classifier, Scene
from models.detector.detection import Detection
from models.errors import ModelError
from models.explanation import Explanation, anomaly_map, explain
from models.folder import ModelFolder
from models.frame import Frame
from models.golden.differences import LARGE_FAULT, UNKNOWN, unnamed_faults
from models.golden.frame_check import Conditions
from models.golden.geometry import Affine, Homography
from models.golden.located import Located
from models.image_quality import Appearance, check_alone
from models.networks.architectures import UNNAMED
from models.parallel import helped_by, side_by_side
from models.recipe import Recipe
from models.recipe_checks import blind_reason
from models.reference.findings import findings_of
from models.reference.reference import Compared
from models.runtimes import default_threads

__all__ = [
    "LARGE_FAULT",
    "RESERVED_LABELS",
    "UNKNOWN",
    "Inspection",
    "Inspector",
    "Recipe",
    "Verdict",
]

log = logging.getLogger(__name__)

Verdict = Literal["pass", "fail", "error"]
RESERVED_LABELS = (LARGE_FAULT, UNKNOWN)
"""Labels of defects that come from comparing with good boards, and are no class of a detector."""
_NAMELESS = (*RESERVED_LABELS, UNNAMED)
_LEAST_CHECKED_SIDE = 640


@dataclass(frozen=True, eq=False)
class Inspection:
    """Boxes are in the pixels of the upright, full-size image."""

    verdict: Verdict
    defects: Boxes = field(default_factory=Boxes.of)
    reason: str = ""
    thresholds: dict[str, float] = field(default_factory=dict)
    near_misses: Boxes = field(default_factory=Boxes.of)
    to_frame: Affine | None = None
    reference: str | None = None
    """The version of the reference that the board was compared with."""
    anomaly_score: float | None = None
    """With a reference, the confidence of the board's most unusual place."""
    appearance: Appearance | None = None
    """With no good board, what the picture looked like, for comparing it with earlier ones."""
    found_as: tuple[str, ...] = ()
    """The labels of `defects` and then of `near_misses` before naming. They say which threshold
    each confidence belongs to."""
    conditions: Conditions | None = None
    """The picture's light and focus, and where the board lies in it."""
    explanations: tuple[Explanation, ...] = ()
    """For each of `defects`, what differed and by how much."""
    comparison: tuple[Compared, tuple[int, int]] | None = field(default=None, repr=False)
    """What `anomaly_map` is made from: the reference's measures, and the picture's size."""
    pose: Homography | None = field(default=None, repr=False)
    """`to_frame` with its perspective, (3, 3)."""

    @property
    def anomaly_map(self) -> NDArray[np.float32] | None:
        """With a reference, how unusual each pixel of the picture is: (H, W), from 0 to 1.

        It is on the scale of `anomaly_score` and of `thresholds["unknown"]`, and is 0 where
        nothing was compared. It is worked out each time that it is asked for.
        """
        return anomaly_map(*self.comparison) if self.comparison else None


class Inspector:
    """Runs one model. A board that cannot be inspected gets the verdict `error`, never a raise."""

    def __init__(
        self,
        folder: ModelFolder,
        threads: int | None = None,
        runtime: str = "auto",
        int8: bool = True,
    ) -> None:
        self.folder = folder
        self._threads, self._engine = threads or default_threads(), (runtime, int8)
        self._detection = Detection(folder, threads, runtime, int8)
        spare = self._threads - 1
        self._helpers = ThreadPoolExecutor(spare, "inspection") if spare else None
        self.classifier = Classifier.open(folder, threads)

    def warm_up(self, recipe: Recipe | None = None) -> None:
        """Run the model once, and prepare a recipe, so that the first board takes no longer."""
        self._detection.warm_up()
        if recipe:
            recipe.prepare(self.classifier)

    def self_check(self) -> None:
        """Raise `ModelError` for a model whose scores are all zero or not numbers."""
        self._detection.self_check()

    def inspect(self, image: Image, recipe: Recipe | None = None) -> Inspection:
        """Inspect a decoded picture: uint8 BGR (H, W, 3), as OpenCV gives it."""
        return self._guarded(lambda: Frame.of_array(image), recipe)

    def inspect_bytes(self, data: bytes, name: str, recipe: Recipe | None = None) -> Inspection:
        """Inspect the contents of a picture file. `name` stands for it in reasons."""
        return self._guarded(lambda: _file_frame(data, name, recipe), recipe)

    def inspect_file(self, path: Path | str, recipe: Recipe | None = None) -> Inspection:
        """Inspect a picture file, such as a JPEG, PNG, BMP or TIFF."""
        return self._guarded(lambda: _file_frame(read_bytes(path), str(path), recipe), recipe)

    def inspect_frames(self, frames: Sequence[Frame], recipe: Recipe) -> list[Inspection]:
        """Inspect the boards of a panel, one to a core, as a small board cannot fill several."""
        if not 1 < self._threads <= len(frames):
            return [self._inspect_frame(frame, recipe) for frame in frames]
        idle: SimpleQueue[Inspector] = SimpleQueue()
        if recipe.reference:
            recipe = replace(recipe, reference=recipe.reference.single_threaded)
        for inspector in self._single_threaded:
            idle.put(inspector)

        def inspect(frame: Frame) -> Inspection:
            inspector = idle.get()
            try:
                return inspector._inspect(lambda: frame, recipe)
            finally:
                idle.put(inspector)  # or the next board would wait for it for ever

        with one_blas_thread(), ThreadPoolExecutor(idle.qsize(), "panel") as pool:
            return list(pool.map(inspect, frames))

    @cached_property
    def _single_threaded(self) -> list["Inspector"]:
        """One for each thread, made when the first panel comes."""
        inspectors = [copy(self) for _ in range(self._threads)]
        for inspector in inspectors:  # they share the classifier, and so its signatures
            inspector._detection = Detection(self.folder, 1, *self._engine)
        return inspectors

    def _inspect_frame(self, frame: Frame, recipe: Recipe) -> Inspection:
        return self._guarded(lambda: frame, recipe)

    def _guarded(self, load: Callable[[], Frame], recipe: Recipe | None) -> Inspection:
        with one_blas_thread(), helped_by(self._helpers):
            return self._inspect(load, recipe or Recipe())

    def _inspect(self, load: Callable[[], Frame], recipe: Recipe) -> Inspection:
        manifest = self.folder.manifest
        thresholds = {
            name: recipe.thresholds.get(name, manifest.thresholds[name])
            for name in manifest.classes
        }
        if recipe.reference:
            thresholds[UNKNOWN] = recipe.reference.threshold(recipe.false_rejects)
        version = recipe.reference.id if recipe.reference else None
        try:
            inspection = self._judge(load(), recipe, _with_unnamed(thresholds, manifest.classes))
        except (DataError, ModelError) as error:
            inspection = Inspection("error", reason=str(error))
        except Exception as error:  # Whatever went wrong, the line needs a verdict.
            log.exception("inspection failed")
            inspection = Inspection("error", reason=f"inspection failed: {error}")
        return replace(inspection, thresholds=thresholds, reference=version)

    def _judge(self, frame: Frame, recipe: Recipe, thresholds: dict[str, float]) -> Inspection:
        """Check, locate, compare, detect, decide and name."""
        own_scale = self.folder.manifest.scale_for(frame.size_wh)
        scale = recipe.scale or own_scale
        board_wh = _board_size(recipe) or frame.size_wh
        lowered = scale if scale < own_scale else None
        if reason := blind_reason(board_wh, lowered, recipe.ignore, _outline(recipe)):
            raise DataError(reason)
        board, compared = recipe.locate(frame, scale), None
        anomaly_score, appearance, conditions = None, None, board.conditions if board else None
        if board is None:
            found, appearance = self._alone(frame, scale, recipe, thresholds)
            conditions = Conditions.of(appearance.measures)
        elif recipe.reference:
            compared = _compared(recipe, board, scale)
            found, anomaly_score = self._against_reference(
                board, compared, scale, recipe, thresholds
            )
        else:
            found = self._against_golden(board, scale, recipe, thresholds)
        found = _outside_zones(found.clipped(frame.size_wh), recipe, board)
        flagged = found.confidence >= np.array([thresholds.get(name, 0) for name in found.labels])
        # Mounted parts stand a little differently on each board, which would read as blur.
        shows_parts = recipe.reference and recipe.reference.shows_parts
        if board and not flagged.any() and not shows_parts:
            board.check_smudge(recipe.ignore)
        near_misses = found[~flagged & (found.confidence >= _min_score(recipe, thresholds))]
        calls, count = Boxes.join([found[flagged], near_misses]), flagged.sum()
        # Naming comes after the verdict, so it can pass no board.
        classifier, named = self._classifier_for(recipe), calls
        wanted = (np.arange(len(calls)) < count) | np.isin(calls.labels, UNNAMED)
        if classifier and wanted.any():
            named = classifier.named(Scene.of(frame, board, scale), calls, wanted, _NAMELESS)
        named = _shown(named)
        return Inspection(
            "fail" if count else "pass",
            defects=named[:count],
            near_misses=named[count:],
            found_as=calls.labels,
            to_frame=board.to_frame if board else None,
            anomaly_score=anomaly_score,
            appearance=appearance,
            conditions=conditions,
            explanations=explain(calls[:count], thresholds, compared),
            comparison=(compared, frame.size_wh) if compared else None,
            pose=board.full_size_pose if board else None,
        )

    def _alone(
        self, frame: Frame, scale: float, recipe: Recipe, thresholds: Mapping[str, float]
    ) -> tuple[Boxes, Appearance]:
        framing, checked_at = self.folder.manifest.framing, scale
        if not framing.is_two_pass:
            # A one-pass model may work on so few pixels that a sound picture would look unfit.
            checked_at = max(scale, min(1, _LEAST_CHECKED_SIDE / max(frame.size_wh)))

        def detect() -> Boxes:
            image = (
                frame.interpolated(scale) if framing.method == "ultralytics" else frame.at(scale)
            )
            return self._detection.alone(image, _min_score(recipe, thresholds), thresholds)

        appearance, calls = side_by_side(
            lambda: check_alone(frame.at(checked_at), checked_at), detect
        )
        return calls.moved(1 / scale), appearance

    def _against_golden(
        self, board: Located, scale: float, recipe: Recipe, thresholds: Mapping[str, float]
    ) -> Boxes:
        # A call that the product's raised threshold lets through must not return as `unknown`.
        own = _with_unnamed(self.folder.manifest.thresholds, self.folder.manifest.classes)
        naming = {name: min(threshold, own[name]) for name, threshold in thresholds.items()}
        floor = _min_score(recipe, naming)
        calls = self._detection.on_board(board, scale, floor, thresholds, recipe.skip_unchanged)
        named = calls[calls.confidence >= np.array([naming[label] for label in calls.labels])]
        unnamed = unnamed_faults(board.frame.at(scale), board.golden_at(scale), named.moved(scale))
        return Boxes.join([unnamed.moved(1 / scale), calls])

    def _against_reference(
        self,
        board: Located,
        compared: Compared,
        scale: float,
        recipe: Recipe,
        thresholds: Mapping[str, float],
    ) -> tuple[Boxes, float]:
        reference = recipe.reference
        assert reference
        floor, skip = _min_score(recipe, thresholds), recipe.skip_unchanged
        calls = self._detection.on_board(
            board, scale, floor, thresholds, skip, reference.is_assembled
        )
        # Another detector's known calls are the best guide until the product is taught again.
        known = reference.data.known_calls
        doubted, pose = reference.doubted_classes, board.full_size_pose
        second_look = Boxes.of()
        if signatures := recipe.signatures(self.classifier):
            scene = Scene.of(board.frame, board, scale)
            second_look = signatures.rescored(scene, compared.candidates())
        return findings_of(
            compared, recipe.false_rejects, calls, known, doubted, pose, thresholds, second_look
        )

    def _classifier_for(self, recipe: Recipe) -> Classifier | None:
        return recipe.classifier or self.classifier


def _compared(recipe: Recipe, board: Located, scale: float) -> Compared:
    """Compare a board with its reference, and meanwhile lay the golden board for the detector."""
    if recipe.reference and recipe.reference.is_assembled:  # there the detector may have no say
        return recipe.compare(board)
    return side_by_side(lambda: board.golden_at(scale), lambda: recipe.compare(board))[1]


def _with_unnamed(thresholds: Mapping[str, float], classes: Sequence[str]) -> dict[str, float]:
    """A detector's call that has no name yet is held to the lowest threshold of any class."""
    return {**thresholds, UNNAMED: min(thresholds[name] for name in classes)}


def _shown(calls: Boxes) -> Boxes:
    return replace(calls, labels=tuple(UNKNOWN if one == UNNAMED else one for one in calls.labels))


def _board_size(recipe: Recipe) -> tuple[int, int] | None:
    """Of the picture that the zones are drawn on, unless that is the frame itself."""
    compared_with = recipe.reference or recipe.golden
    return compared_with.size_wh if compared_with else None


def _outline(recipe: Recipe) -> Sequence[tuple[float, float]]:
    return recipe.reference.outline if recipe.reference else ()


def _min_score(recipe: Recipe, thresholds: Mapping[str, float]) -> float:
    return min(recipe.floor, *thresholds.values())


def _file_frame(data: bytes, name: str, recipe: Recipe | None) -> Frame:
    return Frame.of_bytes(data, name, recipe.file_bits if recipe else None)


def _outside_zones(found: Boxes, recipe: Recipe, board: Located | None) -> Boxes:
    zones = Boxes.of(recipe.ignore, ["zone"] * len(recipe.ignore))
    if board:
        zones = zones.warped(board.to_frame)
    # A reference has already left the zones out of its comparison.
    compared = np.isin(found.labels, RESERVED_LABELS) & bool(recipe.reference)
    return found[compared | ~_ignored(found, zones)]


def _ignored(found: Boxes, zones: Boxes) -> np.ndarray:
    """Boxes that lie mostly in a zone. A large fault merely centred on one still counts."""
    covered = intersections(found.xyxy, zones.xyxy).max(axis=1, initial=0)
    share = np.array([0.9 if label == LARGE_FAULT else 0.5 for label in found.labels])
    return covered > share * areas(found.xyxy)
