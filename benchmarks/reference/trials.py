"""Teaching a product with the default settings, and counting what becomes of its boards."""

import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from boards.boxes import Boxes, intersections
from boards.errors import DataError
from boards.images import Image, decode_image, encode_image
from boards.synthetic.unnamed import paint_fault
from models.folder import STARTER, ModelFolder
from models.golden.geometry import Mask
from models.inspector import Inspection, Inspector, Recipe
from models.reference import DEFAULT_FALSE_REJECTS, fetch_backbone, teach


class Trial:
    """The starter model with one product's reference, and a tally of its verdicts.

    An `error` counts as a reject, and a fault is caught only by a call that lies on it.
    """

    def __init__(self, good: Sequence[Path], false_rejects: float = DEFAULT_FALSE_REJECTS) -> None:
        model = ModelFolder.open(STARTER)
        reference = teach(good, fetch_backbone(), model)
        self.recipe = Recipe(reference=reference, false_rejects=false_rejects)
        self._inspector = Inspector(model)
        self._left_out = sum(bool(board.problem) for board in reference.boards)
        self._good: list[Inspection] = []
        self._faulty: list[Inspection] = []
        self._caught: dict[str, list[bool]] = defaultdict(list)

    @classmethod
    def of_images(cls, good: Iterable[Image]) -> "Trial":
        with tempfile.TemporaryDirectory() as folder:
            return cls(saved(good, Path(folder)))

    def add_good(self, board: Image | Path) -> None:
        self._good.append(self._inspect(board))

    def add_faulty(self, board: Image | Path, fault: Boxes, reach: float = 0) -> None:
        """A call counts if it overlaps the fault's box, or comes within `reach` pixels of it."""
        self._faulty.append(inspection := self._inspect(board))
        calls = inspection.defects.xyxy
        gaps = np.maximum(calls[:, :2] - fault.xyxy[0, 2:], fault.xyxy[0, :2] - calls[:, 2:])
        near = np.linalg.norm(gaps.clip(0), axis=1) < reach
        on_it = near.any() or intersections(calls, fault.xyxy).any()
        self._caught[fault.labels[0]].append(bool(on_it))

    def add_painted(self, frame: Image, board: Mask, kind: str, seed: int) -> None:
        """A real frame with a fault painted on its `board`, if that has a place for the kind."""
        with suppress(DataError):
            painted, fault = paint_fault(frame, kind, seed, board)
            self.add_faulty(decode_image(encode_image(painted, quality=95), kind), fault)

    def figures(self) -> dict[str, float]:
        good, faulty = (
            [one.anomaly_score for one in boards] for boards in (self._good, self._faulty)
        )
        return {
            "rejected": _share(one.verdict != "pass" for one in self._good),
            "errors": _share(one.verdict == "error" for one in self._good),
            "caught": _share(hit for hits in self._caught.values() for hit in hits),
            "stopped": _share(one.verdict != "pass" for one in self._faulty),
            "auroc": auroc(good, faulty),
            "good": len(good),
            "faults": len(faulty),
            "left_out": self._left_out,
        } | {kind: _share(hits) for kind, hits in self._caught.items()}

    def _inspect(self, board: Image | Path) -> Inspection:
        if isinstance(board, Path):
            return self._inspector.inspect_file(board, self.recipe)
        return self._inspector.inspect(board, self.recipe)


def auroc(good: Sequence[float | None], faulty: Sequence[float | None]) -> float:
    """From anomaly scores. A board with none got an `error`, and counts as the most unusual."""
    ours, theirs = (
        np.array([1e9 if one is None else one for one in scores]) for scores in (good, faulty)
    )
    return float(np.sign(theirs[:, None] - ours).mean() + 1) / 2


def means_of(draws: Iterable[Trial]) -> dict[str, Any]:
    """The mean of each figure, and the two that matter for each draw."""
    rows = [trial.figures() for trial in draws]
    means = {key: statistics.mean(row[key] for row in rows if key in row) for key in rows[0]}
    return {key: round(mean, 3) for key, mean in means.items()} | {
        f"{key}_by_draw": [round(row[key], 2) for row in rows] for key in ("rejected", "caught")
    }


def saved(images: Iterable[Image], folder: Path, suffix: str = ".png") -> list[Path]:
    paths = []
    for number, image in enumerate(images):
        paths.append(folder / f"{number:03}{suffix}")
        paths[-1].write_bytes(encode_image(image, suffix))
    return paths


def _share(values: Iterable[Any]) -> float:
    return float(np.mean(list(values)))
