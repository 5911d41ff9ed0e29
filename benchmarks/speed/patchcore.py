"""anomalib's PatchCore at 256 px, exported by anomalib and run in onnxruntime.

python -m benchmarks.speed.patchcore

That command needs the `peers` extra, and fills a cache from which any environment can run them.
"""

import ctypes
import os
import tempfile
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.speed.real_sets import NAMES, RealSet
from models.runtimes import open_session

PEERS = {"anomalib's default": "wide_resnet50_2", "anomalib on ResNet-18": "resnet18"}
_SIZE_WH = 256, 256
_M_MMAP_THRESHOLD = -3
_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "fedaoi-benchmarks")


def patchcore(boards: RealSet, backbone: str) -> Callable[[Path], float] | None:
    """From a file to its anomaly score. None if it is not cached and anomalib is not installed."""
    file = _CACHE / f"patchcore-{backbone}-{boards.name}.onnx"
    if not file.exists():
        if not find_spec("anomalib"):
            return None
        _export(boards.taught, backbone, file)
    session = open_session(file)
    return lambda photo: session.run(["pred_score"], {"input": _tensor(photo)})[0].item()


def _tensor(photo: Path) -> Any:
    image: Any = cv2.imread(str(photo))
    small = cv2.resize(image, _SIZE_WH, interpolation=cv2.INTER_AREA)
    return cv2.dnn.blobFromImage(small, 1 / 255, swapRB=True)


def _export(good: Sequence[Path], backbone: str, file: Path) -> None:
    import torch
    from anomalib.models import Patchcore

    # The coreset search fragments glibc's heap to 20 GB, unless large blocks bypass it.
    ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1 << 20)
    torch.manual_seed(0)
    model = Patchcore(backbone, post_processor=False, evaluator=False, visualizer=False)
    model.model.train()
    for photo in good:
        model.model(model.pre_processor(torch.from_numpy(np.asarray(_tensor(photo)))))
    model.fit()
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        model.to_onnx(scratch, input_size=_SIZE_WH, opset_version=18, external_data=False).rename(
            file
        )


if __name__ == "__main__":
    for name in NAMES:
        for backbone in PEERS.values():
            if not patchcore(RealSet.named(name), backbone):
                raise SystemExit("anomalib is not installed: install the `peers` extra")
