"""The JSON that the Gallery's routes give."""

from agent.web.common.answers import Xyxy
from service.answers import Answer


class GalleryBox(Answer):
    board: int
    uid: str
    revision: int
    index: int
    xyxy: Xyxy
    labelled: bool
    title: str


class Gallery(Answer):
    groups: list[list[GalleryBox]]
    older: float | None
    problem: str


class SavedRevision(Answer):
    board: int
    revision: int
    partial: bool


class ChangedBoxes(Answer):
    name: str | None
    changed: int
    saved: list[SavedRevision]
    refused: list[str]
