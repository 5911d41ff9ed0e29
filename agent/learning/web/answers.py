"""The JSON that the routes of Model give."""

from typing import Literal, NotRequired

from agent.learning.jobs import Progress
from agent.learning.model_slots import ModelEvent
from federation.wire.messages import RoundResult
from service.answers import Answer


class KeptModel(Answer):
    id: str
    source: str
    finding: str
    needs_approval: bool
    time: float


class PrivacyBudgetUse(Answer):
    epsilon: float | None
    delta: float
    epsilon_spent: float
    updates: int
    stopped: str | None


class Privacy(Answer):
    secure_sums: str
    secure_rounds: bool | None
    min_sites: int
    budget: PrivacyBudgetUse | None
    shared_examples: dict[str, int]


class Misfit(Answer):
    architecture: str
    reason: str
    defects_needed: int


class LearningStatus(Answer):
    """The station's models, and what its learning is doing.

    A federated station gives the first five optional keys, and one that learns alone the rest.
    """

    mode: Literal["off", "alone", "federated"]
    live: KeptModel
    previous: KeptModel | None
    waiting: KeptModel | None
    pinned: bool
    withdrawn: bool
    note: str
    events: list[ModelEvent]
    classes: list[str]
    thresholds: dict[str, float]
    architecture: str
    cannot_train: str | None
    approval: str
    training_boards: int
    hold_out_boards: int
    activity: str
    progress: Progress | None
    problem: str | None
    rounds: list[RoundResult]
    broker_problem: NotRequired[str | None]
    aggregator_heard_seconds_ago: NotRequired[float | None]
    messages_rejected: NotRequired[int]
    last_rejection: NotRequired[str]
    privacy: NotRequired[Privacy]
    new_labels: NotRequired[int]
    new_labels_needed: NotRequired[int]
    new_class_boards: NotRequired[int]
    round_requested: NotRequired[bool]
    classes_requested: NotRequired[list[str]]
    misfit: NotRequired[Misfit | None]


class ClassGain(Answer):
    """The average precision of the station's first model and of the live one."""

    name: str
    own_labels: int
    defects: int
    first: float | None
    live: float | None
    from_others: bool


class GainsByClass(Answer):
    model: str | None
    classes: list[ClassGain]
    problem: str | None
    scoring: bool
