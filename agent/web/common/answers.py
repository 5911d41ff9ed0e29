"""The JSON of boards and labels, which the routes of several pages give."""

from typing import Literal, NotRequired

from service.answers import Answer

Xyxy = tuple[float, float, float, float]
Verdict = Literal["pass", "fail", "error", "skipped", "imported", "waiting"]


class Box(Answer):
    """A box, in the pixels of the upright picture. A person's box has confidence 1."""

    label: str
    confidence: float
    xyxy: Xyxy


class Defect(Box):
    """A call that fails its board. `why` says what differed, and `times_limit` by how much."""

    why: NotRequired[str]
    times_limit: NotRequired[float | None]
    view: NotRequired[str]
    x_mm: NotRequired[float]
    y_mm: NotRequired[float]
    designator: NotRequired[str]
    designator_mm: NotRequired[float]


class OtherView(Answer):
    """A further picture of the same board. Older records lack the optional keys."""

    view: str
    uid: str
    verdict: Verdict
    reason: str
    defects: list[Defect]
    golden: NotRequired[str | None]
    reference: NotRequired[str | None]
    recipe_version: NotRequired[int | None]
    frame_id: NotRequired[int | None]
    anomaly_score: NotRequired[float | None]


class BoardRecord(Answer):
    """One verdict. Hold the board back if `rejected` is true. `id` is null until it is stored."""

    id: int | None
    uid: str
    time: float
    verdict: Verdict
    rejected: bool
    shadow: bool
    reason: str
    defects: list[Defect]
    near_misses: list[Box]
    found_as: list[str]
    anomaly_score: float | None
    light: float | None
    focus: float | None
    centre_x: float | None
    centre_y: float | None
    to_frame: list[list[float]] | None
    milliseconds: float
    serial: str
    product: str
    lot: str
    source: str
    frame_id: int | None
    panel: str
    panel_uid: str | None
    position: int | None
    view: str
    recipe: str
    part_of: str | None
    other_views: list[OtherView]
    model: str
    classifier: str
    golden: str | None
    reference: str | None
    recipe_version: int | None
    scale: float | None
    thresholds: dict[str, float]
    has_image: bool
    width: int
    height: int
    retest: bool
    sampled: bool
    revision: int


class LabelRecord(Answer):
    """What a person says is on a board."""

    author: str
    time: float
    boxes: list[Box]
    false_calls: list[Box]
    unseen_calls: list[Box]
    decides: bool
    annotated_classes: list[str] | None
    note: str
    revision: int
    undo: bool


class Acknowledged(Answer):
    name: str
    time: float


class ReviewOutcome(Answer):
    """What people made of a board, over all its views."""

    state: Literal["defective", "good", "open"]
    defects: list[str]
    authors: list[str]


class ReviewedBoard(BoardRecord):
    finding: ReviewOutcome | None
    acknowledged: Acknowledged | None


class Totals(Answer):
    """Counts of verdicts. The `first_` ones leave out retests."""

    passed: int
    failed: int
    errors: int
    skipped: int
    first_passed: int
    first_failed: int
