"""The JSON of the label queue, and of the names of faults."""

from typing import Literal

from agent.labelling.vocabulary import NameInUse
from agent.naming.job import NameFinding
from agent.web.common.answers import BoardRecord
from service.answers import Answer


class QueuedBoards(Answer):
    waiting: int
    boards: list[BoardRecord]


class KnownNames(Answer):
    names: list[NameInUse]
    mode: Literal["off", "alone", "federated"]
    new_class_boards: int


class SimilarNames(Answer):
    similar: list[str]
    new: str | None
    problem: str


class LikelyName(Answer):
    name: str
    fits: bool


class LikelyNames(Answer):
    names: list[LikelyName]
    problem: str


class ClassifierStatus(Answer):
    classifier: str
    names: list[NameFinding]
    pending: int
    unusable: int
    why_unusable: str
    live: str
    on_the_line: list[str]
    waits: bool
    losing: list[str]
    learning: bool
    least_examples: int
    problem: str
