"""The classifier's examples, in one small file for each labelled board.

A file holds no names. They are read from the labels each time, so renaming changes no file.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from agent.store.labels import LabelledBoard, Labels
from boards.samples import Sample
from fileio.atomic import write_atomically
from models.classifier import Examples
from models.classifier.features import Vectors
from models.classifier.sums import FORMAT_VERSION
from models.inspector import RESERVED_LABELS

FOLDER = Path("naming", f"format-{FORMAT_VERSION}")
"""Under the state folder. Features of another format are computed anew, in another folder."""


@dataclass(frozen=True, eq=False)
class BoardFeatures:
    """The features of one board's named faults, in the order of its label."""

    vectors: Vectors
    """Empty if the board could not be used."""
    recipe: str
    """A fingerprint of the settings with which it was last looked at."""
    problem: str = ""

    def named(self, sample: Sample) -> Examples:
        """The features as examples, under the names that the board's label has now."""
        return Examples(self.vectors, sample.boxes.labels[: len(self.vectors)])


class ExampleFiles:
    """The folder of examples. A damaged file counts as missing, and is computed again."""

    def __init__(self, state_dir: Path, labels: Labels) -> None:
        self._folder = state_dir / FOLDER / "examples"
        self._labels = labels

    def faulty_boards(self) -> list[LabelledBoard]:
        """The boards with a fault that a person has named, with only those boxes. Newest first."""
        boards = map(_with_named_faults, self._labels.labelled())
        return [one for one in boards if len(one.sample.boxes) and one.verdict != "skipped"][::-1]

    def changed_at(self) -> int:
        """When a file was last written or deleted, in nanoseconds."""
        return self._folder.stat().st_mtime_ns if self._folder.exists() else 0

    def read(self, sample: Sample) -> BoardFeatures | None:
        """The features of one of `faulty_boards`, if they have been computed."""
        with suppress(FileNotFoundError, SafetensorError, KeyError, ValueError):
            tensors = load(self._path(sample).read_bytes())
            return BoardFeatures(tensors["vectors"], **json.loads(tensors["about"].tobytes()))
        return None

    def write(self, sample: Sample, features: BoardFeatures) -> None:
        """Replace a board's features."""
        about = json.dumps({"recipe": features.recipe, "problem": features.problem}).encode()
        content = save({"vectors": features.vectors, "about": np.frombuffer(about, np.uint8)})
        write_atomically(self._path(sample), content, 0o640)

    def keep_only(self, samples: Iterable[Sample]) -> None:
        """Delete the examples of labels that were undone or corrected."""
        for path in set(self._folder.glob("*")) - set(map(self._path, samples)):
            path.unlink(missing_ok=True)

    def _path(self, sample: Sample) -> Path:
        # All boxes are in the key, because a call that two faults share goes to neither.
        key = hashlib.sha256(sample.image.name.encode() + sample.boxes.xyxy.tobytes())
        return self._folder / f"{key.hexdigest()[:24]}.safetensors"


def _with_named_faults(board: LabelledBoard) -> LabelledBoard:
    boxes = board.sample.boxes
    is_named = [label not in RESERVED_LABELS for label in boxes.labels]
    return replace(board, sample=replace(board.sample, boxes=boxes[is_named]))
