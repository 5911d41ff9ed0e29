"""The JSON of the change log."""

from typing import Any

from agent.store.changes import Change
from service.answers import Answer


class ChangeLog(Answer):
    changes: list[Change]
    more: bool


class PlannedChange(Answer):
    kind: str
    subject: str
    before: Any
    after: Any


class Preview(Answer):
    """What going back would change and mean."""

    steps: list[PlannedChange]
    consequences: list[str]
    fingerprint: str
