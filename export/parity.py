"""Checking that an ONNX file computes what its weights do in PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np

from boards.images import Image
from boards.synthetic import Design, Look, render
from models.detector.torch_runtime import TorchRuntime
from models.errors import ModelError
from models.runtimes import open_runtime

_SCORE_TOLERANCE = 2e-3
_PIXEL_TOLERANCE = 0.25


def check_parity(network: Any, path: Path, with_golden: bool) -> None:
    """Compare every cell's box and scores, on a wide and on a tall synthetic board."""
    exported, reference = open_runtime(path, threads=1), TorchRuntime(network)
    for seed, size_wh in enumerate([(320, 192), (192, 320)]):
        design, look = Design.random(seed, size_wh), Look.random(seed, "green")
        board = render(design, look, seed, defects=5)[0]
        golden: Image | None = render(design, look, seed + 1)[0] if with_golden else None
        boxes, scores = exported.run(board, golden, -1)
        true_boxes, true_scores = reference.run(board, golden, -1)
        if scores.shape != true_scores.shape:
            raise ModelError(f"{path.name} gives {scores.shape} scores, not {true_scores.shape}")
        score_gap, box_gap = np.abs(scores - true_scores).max(), np.abs(boxes - true_boxes).max()
        if not (score_gap <= _SCORE_TOLERANCE and box_gap <= _PIXEL_TOLERANCE):
            raise ModelError(
                f"{path.name} differs from PyTorch by {score_gap:.3g} in score "
                f"and {box_gap:.3g} px in position"
            )
