"""A board in, a verdict out. Nothing here imports torch."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np

from boards.boxes import Boxes, areas, intersections
from boards.errors import DataError
from boards.images import (
    Image,
    check_array,
    decode_image,
    encoded_size,
    read_bytes,
    rescale,
    size_of,
)
from models.blind_settings import blind_reason
from models.errors import ModelError
from models.fitness import check_alone, check_mosaic
from models.folder import ModelFolder
from models.golden import Golden
from models.golden.alignment import Affine
from models.golden.differences import LARGE_FAULT, UNKNOWN, unnamed_faults
from models.inference.blas import one_blas_thread
from models.inference.detection import Detection
from models.reference import DEFAULT_FALSE_REJECTS, Reference
from models.reference.findings import Findings, Scaled, findings_of, named_calls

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
_Load = Callable[[float], tuple[Image, tuple[int, int]]]
"""From a scale to the frame at that scale, and its full size."""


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
    reference: Reference | None = None
    """Taught from good boards. It takes the place of `golden`."""
    false_rejects: float = DEFAULT_FALSE_REJECTS
    """The share of good boards that the reference may be expected to fail."""
    bit_depth: int | None = None
    """How many bits of a 16-bit file the camera uses. By default, as many as in the reference."""

    @property
    def file_bits(self) -> int | None:
        """The depth at which 16-bit files are read, or None if each must be judged by itself."""
        return self.bit_depth or (self.reference.knowledge.bit_depth if self.reference else None)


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
        self._detection = Detection(folder, threads, runtime, int8)

    def warm_up(self) -> None:
        """Run the model once, so that the first board takes no longer than the rest."""
        self._detection.warm_up()

    def self_check(self) -> None:
        """Raise `ModelError` for a model whose scores are all zero or not numbers."""
        self._detection.self_check()

    def inspect(self, image: Image, recipe: Recipe | None = None) -> Inspection:
        """Inspect a decoded picture: uint8 BGR (H, W, 3), as OpenCV gives it."""
        return self._guarded(lambda scale: _rescaled(image, scale), recipe)

    def inspect_bytes(self, data: bytes, name: str, recipe: Recipe | None = None) -> Inspection:
        """Inspect the contents of a picture file. `name` stands for it in reasons."""
        return self._guarded(lambda scale: _decoded(data, name, scale, recipe), recipe)

    def inspect_file(self, path: Path | str, recipe: Recipe | None = None) -> Inspection:
        """Inspect a JPEG, PNG, BMP or TIFF file."""
        return self._guarded(
            lambda scale: _decoded(read_bytes(path), str(path), scale, recipe), recipe
        )

    def _guarded(self, load: _Load, recipe: Recipe | None) -> Inspection:
        with one_blas_thread():
            return self._inspect(load, recipe or Recipe())

    def _inspect(self, load: _Load, recipe: Recipe) -> Inspection:
        manifest = self.folder.manifest
        scale = recipe.scale or manifest.scale
        thresholds = {
            name: recipe.thresholds.get(name, manifest.thresholds[name])
            for name in manifest.classes
        }
        version = recipe.reference.id if recipe.reference else None
        load = cache(load)
        try:
            board_wh = _board_size(recipe) or load(scale)[1]
            lowered = scale if scale < manifest.scale else None
            if reason := blind_reason(board_wh, lowered, recipe.ignore, _outline(recipe)):
                raise DataError(reason)
            if recipe.reference:
                thresholds[UNKNOWN] = recipe.reference.threshold(recipe.false_rejects)
                findings = self._against_reference(load, scale, recipe, thresholds)
            else:
                findings = self._without_reference(load(scale)[0], scale, recipe, thresholds)
        except (DataError, ModelError) as error:
            return Inspection("error", reason=str(error), thresholds=thresholds, reference=version)
        except Exception as error:  # Whatever went wrong, the line needs a verdict.
            log.exception("inspection failed")
            reason = f"inspection failed: {error}"
            return Inspection("error", reason=reason, thresholds=thresholds, reference=version)
        found = findings.boxes.clipped(load(scale)[1])
        zones = Boxes.of(recipe.ignore, ["zone"] * len(recipe.ignore))
        if findings.to_frame is not None:
            zones = zones.warped(findings.to_frame)
        # A reference has already left the zones out of its comparison.
        compared = np.array([bool(version) and label == UNKNOWN for label in found.labels], bool)
        found = found[compared | ~_ignored(found, zones)]
        flagged = found.confidence >= np.array([thresholds.get(name, 0) for name in found.labels])
        return Inspection(
            "fail" if flagged.any() else "pass",
            defects=found[flagged],
            thresholds=thresholds,
            near_misses=found[~flagged & (found.confidence >= _min_score(recipe, thresholds))],
            to_frame=findings.to_frame,
            reference=version,
            anomaly_score=findings.anomaly_score,
        )

    def _without_reference(
        self, image: Image, scale: float, recipe: Recipe, thresholds: Mapping[str, float]
    ) -> Findings:
        floor = _min_score(recipe, thresholds)
        if recipe.golden is None:
            check_alone(image, scale)
            return Findings(self._detection.alone(image, floor, thresholds).moved(1 / scale))
        pose = recipe.golden.admit(image, scale)
        golden = recipe.golden.laid_over(image, pose, scale)
        # A call that the product's raised threshold lets through must not return as `unknown`.
        own = self.folder.manifest.thresholds
        naming = {name: min(threshold, own[name]) for name, threshold in thresholds.items()}
        floor = min(floor, *naming.values())
        calls = self._detection.against(image, golden, floor, thresholds, recipe.skip_unchanged)
        named = calls[calls.confidence >= np.array([naming[label] for label in calls.labels])]
        found = Boxes.join([unnamed_faults(image, golden, named), calls]).moved(1 / scale)
        return Findings(found, np.column_stack([pose[:, :2], pose[:, 2] / scale]))

    def _against_reference(
        self, load: _Load, scale: float, recipe: Recipe, thresholds: Mapping[str, float]
    ) -> Findings:
        reference = recipe.reference
        assert reference
        frame, detected = (Scaled(load(each)[0], each) for each in (reference.scale, scale))
        compared = reference.compare(frame.image, recipe.ignore)
        detect = partial(
            self._detection.against,
            min_score=_min_score(recipe, thresholds),
            thresholds=thresholds,
            skip_unchanged=recipe.skip_unchanged,
        )
        named = named_calls(reference.knowledge.canvas, compared.pose, frame, detected, detect)
        return findings_of(reference, compared, named, detected, thresholds)


def _board_size(recipe: Recipe) -> tuple[int, int] | None:
    """Of the picture that the zones are drawn on, unless that is the frame itself."""
    compared_with = recipe.reference or recipe.golden
    return compared_with.size_wh if compared_with else None


def _outline(recipe: Recipe) -> Sequence[tuple[float, float]]:
    return recipe.reference.outline if recipe.reference else ()


def _min_score(recipe: Recipe, thresholds: Mapping[str, float]) -> float:
    return min(recipe.floor, *thresholds.values())


def _rescaled(image: Image, scale: float) -> tuple[Image, tuple[int, int]]:
    check_array(image)
    check_mosaic(image)  # Rescaling would hide the mosaic.
    return rescale(image, scale), size_of(image)


def _decoded(
    data: bytes, name: str, scale: float, recipe: Recipe | None
) -> tuple[Image, tuple[int, int]]:
    bits = recipe.file_bits if recipe else None
    return decode_image(data, name, scale, check_mosaic, bits), encoded_size(data, name)


def _ignored(found: Boxes, zones: Boxes) -> np.ndarray:
    """Boxes that lie mostly in a zone. A large fault merely centred on one still counts."""
    covered = intersections(found.xyxy, zones.xyxy).max(axis=1, initial=0)
    share = np.array([0.9 if label == LARGE_FAULT else 0.5 for label in found.labels])
    return covered > share * areas(found.xyxy)
