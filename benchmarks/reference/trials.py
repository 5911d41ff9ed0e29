"""Teaching a product with the default settings, and counting what becomes of its boards."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from boards.boxes import Boxes, intersections
from boards.images import Image, encode_image
from models.folder import STARTER, ModelFolder
from models.inspector import Inspection, Inspector, Recipe
from models.reference import fetch_backbone, teach


class Line:
    """The starter model with one product's reference."""

    def __init__(self, good: Sequence[Path]) -> None:
        model = ModelFolder.open(STARTER)
        self.recipe = Recipe(reference=teach(good, fetch_backbone(), model))
        self.inspector = Inspector(model)

    @classmethod
    def of_images(cls, good: Iterable[Image]) -> "Line":
        with tempfile.TemporaryDirectory() as folder:
            return cls(saved(good, Path(folder)))

    def inspect(self, board: Image | Path) -> Inspection:
        if isinstance(board, Path):
            return self.inspector.inspect_file(board, self.recipe)
        return self.inspector.inspect(board, self.recipe)


def saved(images: Iterable[Image], folder: Path, suffix: str = ".png") -> list[Path]:
    paths = []
    for number, image in enumerate(images):
        paths.append(folder / f"{number:03}{suffix}")
        paths[-1].write_bytes(encode_image(image, suffix))
    return paths


class PaintedTally:
    """A painted fault is caught only by a call that lies on it, not by one elsewhere."""

    def __init__(self) -> None:
        self._good: list[str] = []
        self._caught: dict[str, list[bool]] = defaultdict(list)
        self._stopped: list[bool] = []

    def add(self, inspection: Inspection, fault: Boxes | None = None) -> None:
        if fault is None:
            self._good.append(inspection.verdict)
            return
        on_it = intersections(inspection.defects.xyxy, fault.xyxy).any()
        self._caught[fault.labels[0]].append(bool(on_it))
        self._stopped.append(inspection.verdict != "pass")

    def summary(self) -> dict[str, Any]:
        return {
            "good": len(self._good),
            "rejected": len(self._good) - self._good.count("pass"),
            "of_which_errors": self._good.count("error"),
            "faults": len(self._stopped),
            "caught": share(np.concatenate(list(self._caught.values()))),
            "stopped": share(self._stopped),
            "caught_by_kind": {kind: share(each) for kind, each in self._caught.items()},
        }


def share(values: Any) -> float:
    return round(float(np.mean(values)), 3)
