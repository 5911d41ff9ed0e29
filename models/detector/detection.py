"""A model folder's detectors: for a board alone, and for one with a golden board laid over it."""

from collections.abc import Mapping

import numpy as np

from boards.boxes import Boxes
from boards.images import Image, size_of
from boards.synthetic import Design, Look, render
from models.detector.detector import Detector
from models.detector.tiling import changed_windows
from models.errors import ModelError
from models.folder import GOLDEN_ONNX, PLAIN_ONNX, ModelFolder, int8_name
from models.golden.differences import changed_cells
from models.networks.architectures import architecture_named
from models.runtimes import open_runtime


class Detection:
    """Images are at working scale, and calls are reported down to the score `min_score`."""

    def __init__(
        self,
        folder: ModelFolder,
        threads: int | None = None,
        runtime: str = "auto",
        int8: bool = True,
    ) -> None:
        self._path = folder.path
        manifest = folder.manifest
        stride = architecture_named(manifest.architecture).stride

        def detector(name: str) -> Detector:
            if int8 and int8_name(name) in manifest.hashes:
                name = int8_name(name)
            engine = open_runtime(folder.path / name, runtime, threads)
            return Detector(engine, manifest.classes, stride, manifest.framing)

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
        """Detections on `image` (H, W, 3), with no golden board."""
        return self._plain.detect(image, None, min_score, None, thresholds)

    def against(
        self,
        image: Image,
        golden: Image,
        min_score: float,
        thresholds: Mapping[str, float] | None = None,
        skip_unchanged: bool = True,
    ) -> Boxes:
        """`golden` is already laid over `image`."""
        windows = None
        if skip_unchanged:
            windows = changed_windows(changed_cells(image, golden), size_of(image))
        if self._paired:
            return self._paired.detect(image, golden, min_score, windows, thresholds)
        return self._plain.detect(image, None, min_score, windows, thresholds)
