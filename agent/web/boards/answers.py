"""The JSON that the routes of Boards give."""

from agent.web.common.answers import BoardRecord, LabelRecord, ReviewedBoard, ReviewOutcome, Verdict
from service.answers import Answer


class FoundBoard(BoardRecord):
    labelled_by: str | None
    finding: ReviewOutcome | None


class FoundBoards(Answer):
    boards: list[FoundBoard]
    more: bool


class Scanned(Answer):
    serial: str
    board: int


class ViewLink(Answer):
    id: int
    view: str
    verdict: Verdict


class BoardInFull(ReviewedBoard):
    labels: list[LabelRecord]
    classes: list[str]
    renamed: dict[str, str]
    views: list[ViewLink]


class Reinspection(Answer):
    recipe: str
    running: bool
    problem: str
    board: BoardRecord | None
