"""All that teaching learns about a product. None of it ever leaves the site."""

from dataclasses import dataclass, field

from models.golden.frame_check import FrameCheck
from models.golden.template import Template
from models.reference.calibration import Calibration
from models.reference.comparison import AnomalyModel
from models.reference.known_calls import KnownCalls
from models.reference.planes import CellMap
from models.reference.signatures import UsualPlaces


@dataclass(frozen=True)
class GoodBoard:
    """One of the pictures that were given to teach from."""

    name: str
    sha256: str
    unusual: bool = False
    """Taught from the others alone, the reference would plainly fail it."""
    problem: str = ""
    """Why it was left out, if it was. An unusual board is left out until it is confirmed."""
    places: tuple[tuple[float, float, float, float], ...] = ()
    """Where it is unusual, as xyxy in its own picture."""
    confirmed: bool = False


@dataclass(frozen=True, eq=False)
class ReferenceData:
    """The contents of a reference's file."""

    id: str
    model: str
    scale: float
    anchored: bool
    boards: tuple[GoodBoard, ...]
    template: Template
    frame_check: FrameCheck
    graph: bytes
    """The backbone, as an ONNX model that is quantised for this product."""
    feature_side: int
    anomaly_model: AnomalyModel
    calibration: Calibration
    known_calls: KnownCalls
    variation: CellMap
    """The good boards' mean difference from the template, in grey levels."""
    bit_depth: int | None = None
    """The depth at which the good boards were read, if their files have more than 8 bits."""
    usual_places: UsualPlaces = field(default_factory=UsualPlaces.none)
    settings: str = ""
    """A fingerprint of the outline, scale and detector that teaching was given."""
