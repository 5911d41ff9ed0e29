"""A model folder's detectors: for a board alone, and for one with a golden board laid over it."""

from collections.abc import Mapping

import numpy as np

from boards.boxes import Boxes
from boards.images import Image, size_of
from boards.samples import STARTER_CLASSES
from boards.synthetic import Design, Look, render
from models.detector.detector import Detector
from models.detector.tiling import changed_cells, changed_windows
from models.errors import ModelError
from models.folder import GOLDEN_ONNX, PLAIN_ONNX, Manifest, ModelFolder, int8_name
from models.golden.located import Located
from models.networks.architectures import architecture_named
from models.runtimes import open_runtime


class Detection:
    """Runs a model's detectors on boards. Calls are reported down to the score `min_score`."""

    def __init__(
        self,
        folder: ModelFolder,
        threads: int | None = None,
        runtime: str = "auto",
        int8: bool = True,
    ) -> None:
        self._path = folder.path
        manifest = folder.manifest
        architecture = architecture_named(manifest.architecture)
        rows = architecture.head_classes(manifest.classes)

        def detector(name: str) -> Detector:
            if int8 and int8_name(name) in manifest.hashes:
                name = int8_name(name)
            engine = open_runtime(folder.path / name, runtime, threads)
            return Detector(engine, rows, architecture.stride, manifest.framing)

        self._classes, self._for_bare_boards = set(rows), _bare_board_classes(manifest)
        self._plain = detector(PLAIN_ONNX)
        self._paired = detector(GOLDEN_ONNX) if GOLDEN_ONNX in manifest.hashes else None

    def warm_up(self) -> None:
        """Run each graph once, so that the first board does not pay for allocations."""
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
                raise ModelError(f"{self._path}: the model scores everything as zero")

    def alone(self, image: Image, min_score: float, thresholds: Mapping[str, float]) -> Boxes:
        """Detections on `image` (H, W, 3) at working scale, with no golden board."""
        return self._plain.detect(image, None, min_score, None, thresholds)

    def on_board(
        self,
        board: Located,
        scale: float,
        min_score: float,
        thresholds: Mapping[str, float] | None = None,
        skip_unchanged: bool = True,
        assembled: bool = False,
    ) -> Boxes:
        """Detections at `scale`, with the golden board laid over the frame, in full-size pixels."""
        silent = self._for_bare_boards if assembled else set()
        if silent == self._classes:
            return Boxes.of()
        image, golden, windows = board.frame.at(scale), board.golden_at(scale), None
        if skip_unchanged:
            windows = changed_windows(changed_cells(image, golden), size_of(image))
        if self._paired:
            calls = self._paired.detect(image, golden, min_score, windows, thresholds)
        else:
            calls = self._plain.detect(image, None, min_score, windows, thresholds)
        return board.on_board(
            calls[[label not in silent for label in calls.labels]].moved(1 / scale)
        )


def _bare_board_classes(manifest: Manifest) -> set[str]:
    """The classes that a model has from the starter, which has never seen an assembled board."""
    if not set(STARTER_CLASSES) <= set(manifest.classes):
        return set()
    # Once it has been trained further, people may have called a solder bridge a short.
    return set(STARTER_CLASSES) - ({"short"} if manifest.parent else set())
