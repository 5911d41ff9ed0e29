"""A board in, a verdict out. Nothing here imports torch."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from boards.boxes import Boxes, areas, intersections
from boards.errors import DataError
from boards.images import Image, decode_image, encoded_size, read_bytes, rescale, size_of
from boards.synthetic import Design, Look, render
from models.catalogue import architecture_named
from models.detector import Detector
from models.errors import ModelError
from models.fitness import check_alone, check_mosaic
from models.folder import GOLDEN_ONNX, PLAIN_ONNX, ModelFolder, int8_name
from models.golden import Golden
from models.golden.alignment import Affine
from models.golden.differences import LARGE_FAULT, changed_cells, large_faults
from models.runtimes import open_runtime
from models.windows import changed_windows

__all__ = ["LARGE_FAULT", "Inspection", "Inspector", "Recipe", "Verdict"]

log = logging.getLogger(__name__)

Verdict = Literal["pass", "fail", "error"]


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


@dataclass(frozen=True, eq=False)
class Inspection:
    """Boxes are in the pixels of the upright, full-size image."""

    verdict: Verdict
    defects: Boxes = field(default_factory=Boxes.of)
    reason: str = ""
    thresholds: dict[str, float] = field(default_factory=dict)
    near_misses: Boxes = field(default_factory=Boxes.of)
    to_frame: Affine | None = None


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
        manifest = folder.manifest
        stride = architecture_named(manifest.architecture).stride

        def detector(name: str) -> Detector:
            if int8 and int8_name(name) in manifest.hashes:
                name = int8_name(name)
            engine = open_runtime(folder.path / name, runtime, threads)
            return Detector(engine, manifest.classes, stride)

        self._plain = detector(PLAIN_ONNX)
        self._paired = detector(GOLDEN_ONNX) if GOLDEN_ONNX in manifest.hashes else None

    def warm_up(self) -> None:
        blank = np.zeros((256, 256, 3), np.uint8)
        self._plain.detect(blank, None, 0.5)
        if self._paired:
            self._paired.detect(blank, blank, 0.5)

    def self_check(self) -> None:
        """Raise `ModelError` for a model whose scores are all zero or not numbers."""
        design, look = Design.random(0, (320, 256)), Look.random(0, "deep green")
        (clean, _), (board, _) = render(design, look, 0), render(design, look, 1, defects=7)
        for detector, golden in ((self._plain, None), (self._paired, clean)):
            if detector and not detector.detect_once(board, golden, 1e-6):
                raise ModelError(f"{self.folder.path}: the model scores everything as zero")

    def inspect(self, image: Image, recipe: Recipe | None = None) -> Inspection:
        return self._guarded(lambda scale: _rescaled(image, scale), recipe)

    def inspect_bytes(self, data: bytes, name: str, recipe: Recipe | None = None) -> Inspection:
        return self._guarded(lambda scale: _decoded(data, name, scale), recipe)

    def inspect_file(self, path: Path, recipe: Recipe | None = None) -> Inspection:
        return self._guarded(lambda scale: _decoded(read_bytes(path), str(path), scale), recipe)

    def _guarded(
        self, load: Callable[[float], tuple[Image, tuple[int, int]]], recipe: Recipe | None
    ) -> Inspection:
        recipe = recipe or Recipe()
        manifest = self.folder.manifest
        scale = recipe.scale or manifest.scale
        thresholds = {
            name: recipe.thresholds.get(name, manifest.thresholds[name])
            for name in manifest.classes
        }
        try:
            image, full_size_wh = load(scale)
            found, pose = self._find(image, scale, recipe, thresholds)
        except (DataError, ModelError) as error:
            return Inspection("error", reason=str(error), thresholds=thresholds)
        except Exception as error:  # Whatever went wrong, the line needs a verdict.
            log.exception("inspection failed")
            return Inspection("error", reason=f"inspection failed: {error}", thresholds=thresholds)
        found = found.moved(1 / scale).clipped(full_size_wh)
        zones = Boxes.of(recipe.ignore, ["zone"] * len(recipe.ignore))
        if pose is not None:
            pose = np.column_stack([pose[:, :2], pose[:, 2] / scale])
            zones = zones.warped(pose)
        found = found[~_ignored(found, zones)]
        flagged = found.confidence >= np.array([thresholds.get(name, 0) for name in found.labels])
        verdict: Verdict = "fail" if flagged.any() else "pass"
        return Inspection(verdict, found[flagged], "", thresholds, found[~flagged], pose)

    def _find(
        self, image: Image, scale: float, recipe: Recipe, thresholds: Mapping[str, float]
    ) -> tuple[Boxes, Affine | None]:
        floor = min(recipe.floor, *thresholds.values())
        if recipe.golden is None:
            check_alone(image, scale)
            return self._plain.detect(image, None, floor, None, thresholds), None
        pose = recipe.golden.admit(image, scale)
        golden = recipe.golden.laid_over(image, pose, scale)
        windows = None
        if recipe.skip_unchanged:
            windows = changed_windows(changed_cells(image, golden), size_of(image))
        if self._paired:
            found = self._paired.detect(image, golden, floor, windows, thresholds)
        else:
            found = self._plain.detect(image, None, floor, windows, thresholds)
        return Boxes.join([large_faults(image, golden), found]), pose


def _rescaled(image: Image, scale: float) -> tuple[Image, tuple[int, int]]:
    check_mosaic(image)  # Rescaling would hide the mosaic.
    return rescale(image, scale), size_of(image)


def _decoded(data: bytes, name: str, scale: float) -> tuple[Image, tuple[int, int]]:
    return decode_image(data, name, scale, check_mosaic), encoded_size(data, name)


def _ignored(found: Boxes, zones: Boxes) -> np.ndarray:
    """Boxes that lie mostly in a zone. A large fault merely centred on one still counts."""
    covered = intersections(found.xyxy, zones.xyxy).max(axis=1, initial=0)
    share = np.array([0.9 if label == LARGE_FAULT else 0.5 for label in found.labels])
    return covered > share * areas(found.xyxy)
