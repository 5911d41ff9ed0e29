"""The record of the pictures that a model was trained on, which keeps them out of its scores.

It lies in the model's folder but is not in the manifest, so no release carries it to another site.
"""

from collections.abc import Iterable
from pathlib import Path

RECORD = "training_pictures.sha256"


def read_training_pictures(model: Path) -> frozenset[str]:
    """The SHA-256 of each picture. Empty for a model that has no record, such as a `.pt` file."""
    record = model / RECORD
    return frozenset(record.read_text("latin-1").split() if record.is_file() else ())


def write_training_pictures(model: Path, hashes: Iterable[str]) -> None:
    """Save the record in a model's folder, one SHA-256 a line."""
    (model / RECORD).unlink(missing_ok=True)  # an earlier model may have left its record here
    if lines := [f"{one}\n" for one in sorted(set(hashes))]:
        (model / RECORD).write_text("".join(lines))
