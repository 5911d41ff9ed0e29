"""All that teaching learns about a product. None of it ever leaves the site."""

from collections.abc import Mapping
from dataclasses import dataclass

from models.reference.admission import Admission
from models.reference.calibration import Calibration
from models.reference.canvas import Canvas
from models.reference.comparison import Comparison
from models.reference.envelope import CellMap
from models.reference.known_calls import KnownCalls


@dataclass(frozen=True)
class GoodBoard:
    """One of the pictures that were given to teach from."""

    name: str
    sha256: str
    unusual: bool = False
    """Taught from the others alone, the reference would fail it."""
    problem: str = ""
    """Why it was left out, if it was."""


@dataclass(frozen=True, eq=False)
class Knowledge:
    """The contents of a reference's file."""

    id: str
    model: str
    scale: float
    anchored: bool
    boards: tuple[GoodBoard, ...]
    canvas: Canvas
    admission: Admission
    graphs: Mapping[str, bytes]
    """The backbone's ONNX model for each level of features."""
    comparison: Comparison
    calibration: Calibration
    known_calls: KnownCalls
    variation: CellMap
    bit_depth: int | None = None
    """The depth at which the good boards were read, if their files have more than 8 bits."""
