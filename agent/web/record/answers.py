"""The JSON of a serial's or a lot's record."""

from agent.store.changes import Change
from agent.web.common.answers import Box, LabelRecord, ReviewedBoard, Totals
from service.answers import Answer


class LoggedLabel(LabelRecord):
    undone: bool


class RecordedPicture(ReviewedBoard):
    image_sha256: str | None
    labels: list[LoggedLabel]
    labelled: list[Box]


class TraceRecord(Answer):
    """Each of `verdicts` lists the views of one board, the one with the joined verdict first."""

    verdicts: list[list[RecordedPicture]]
    more: bool
    recipes: list[Change]
    totals: Totals | None
