"""The JSON that the routes of Products give, beside a product's own settings."""

from dataclasses import dataclass
from typing import NotRequired

from agent.store.products import Outline, Product
from agent.store.references import TaughtBoard
from agent.web.common.answers import Verdict, Xyxy
from models.evaluation.repeatability import Repeatability
from service.answers import Answer


@dataclass(frozen=True)
class ListedProduct(Product):
    """A product's settings, and what is unsafe about them."""

    warnings: tuple[str, ...] = ()


class ModelDefaults(Answer):
    scale: float
    longest_side: int | None
    thresholds: dict[str, float]


class SensitivityRange(Answer):
    default: float
    range: tuple[float, float]


class SourceKind(Answer):
    kind: str
    is_camera: bool


class ProductList(Answer):
    active: str
    products: list[ListedProduct]
    classes: list[str]
    model: ModelDefaults
    false_rejects: SensitivityRange
    sources: dict[str, SourceKind]
    renamed: dict[str, str]
    trigger: str | None


class SuggestedScale(Answer):
    scale: float | None
    defects: int


class Part(Answer):
    """A placed part. `xy` is in the golden board's pixels, once a length is marked on it."""

    designator: str
    x_mm: float
    y_mm: float
    xy: NotRequired[tuple[float, float]]


class Parts(Answer):
    parts: list[Part]


class ListedGoodBoard(Answer):
    sha256: str
    name: str
    author: str
    time: float
    confirmed: bool
    places: list[Xyxy]
    used: bool
    unusual: bool
    problem: str


class LiveReference(Answer):
    id: str
    time: float
    outline: Outline


class Teaching(Answer):
    state: str
    progress: float
    problem: str
    line_problem: str
    on_line: bool
    product: Product
    reference: LiveReference | None
    good_boards: list[ListedGoodBoard]
    max_boards: int
    weights_problem: str | None


class ListedReference(LiveReference):
    model: str
    boards: list[TaughtBoard]


class ReferenceVersions(Answer):
    references: list[ListedReference]


class FaultEscapes(Answer):
    defective: int
    escapes: int
    escape_bound: float


class StatedClaim(Answer):
    limit: float
    shown: bool
    more_boards: int
    text: str


class Mistake(Answer):
    image: str
    verdict: Verdict
    faults: list[str]


class LeftOutPicture(Answer):
    image: str
    why: str


class QualificationOutcome(Answer):
    """A qualification, as `fedaoi qualify --json` prints it. Older ones lack the optional keys."""

    time: float
    outdated: bool
    model: str
    classifier: NotRequired[str]
    reference: str | None
    good: int
    defective: int
    false_rejects: int
    escapes: int
    false_reject_bound: float
    escape_bound: float
    escape_bound_without_errors: float
    errors: dict[str, int]
    faults: dict[str, FaultEscapes]
    claims: dict[str, StatedClaim]
    mistakes: list[Mistake]
    left_out: list[LeftOutPicture]
    repeatability: NotRequired[Repeatability | None]
    caveats: list[str]


class QualificationStatus(Answer):
    running: bool
    progress: float
    problem: str
    note: str
    outcome: QualificationOutcome | None
