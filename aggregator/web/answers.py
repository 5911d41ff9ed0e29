"""The JSON of the fleet's status."""

from federation.wire.messages import Outcome, ReplyState
from service.answers import Answer


class ProposedName(Answer):
    name: str
    sites: list[str]


class WaitingClassifier(Answer):
    model: str
    reason: str


class WaitingModel(WaitingClassifier):
    round: int
    offered: bool
    new_network: bool


class BetterNetwork(Answer):
    """The network that would suit the fleet's labels better than its own."""

    architecture: str
    reason: str
    defects_needed: int
    rounds: int | None


class Site(Answer):
    """What a site last said of itself, and how the aggregator sees it."""

    name: str
    online: bool
    enrolled: bool
    excluded: str | None
    link_problem: str | None
    seen: float | None
    software: str
    model: str
    release: int
    withdrawn: bool
    round: int
    samples: int
    label_revision: int
    certificate_ends: int
    activity: str
    note: str
    secure_sums: str
    hides_counts: bool
    has_new_labels: bool
    proposals: list[str]
    contribution: str
    bytes_received: int
    bytes_sent: int


class SitesPart(Answer):
    standing: ReplyState
    reason: str
    share: float
    samples: int
    bytes: int


class HoldOutScores(Answer):
    """By class: the defects in the hold-out, and each model's average precision."""

    defects: dict[str, int]
    candidate: dict[str, float]
    release: dict[str, float]
    candidate_map50: float | None
    release_map50: float | None


class AnyRound(Answer):
    number: int
    trigger: str
    opened: float
    ended: float | None
    outcome: Outcome | None
    dropped: bool
    reason: str
    release: int | None


class TrainingRound(AnyRound):
    strategy: str
    phase: str
    steps: int
    offered: bool
    secure: bool
    samples: int
    candidate: str | None
    updates: dict[str, SitesPart]
    set_aside: dict[str, str]
    ballots: dict[str, SitesPart]
    accuracy: dict[str, HoldOutScores]
    pooled: HoldOutScores | None
    bytes_received: int
    bytes_sent: int


class ClassifierRound(AnyRound):
    left_out: dict[str, str]


class FleetClassifier(Answer):
    enabled: bool
    examples: dict[str, int]
    phase: str | None
    delay: str | None
    waiting: WaitingClassifier | None
    rounds: list[ClassifierRound]


class ListedRelease(Answer):
    sequence: int
    model: str
    detector: str
    rollback: bool
    kept: bool
    withdrawn: bool
    classes: list[str]
    examples: dict[str, int]
    reason: str
    round: int | None
    previous: int | None
    origin: int
    time: float


class FleetStatus(Answer):
    architecture: str
    misfit: BetterNetwork | None
    change_network: bool
    classes: list[str]
    classes_requested: list[str]
    proposals: list[ProposedName]
    offered: str | None
    round_requested: bool
    new_labels: int
    waiting: WaitingModel | None
    sites: list[Site]
    messages_rejected: int
    last_rejection: str
    classifier: FleetClassifier
    strategy: str
    min_sites: int
    secure_aggregation: bool
    alarms: dict[str, str]
    rounds: list[TrainingRound]
    releases: list[ListedRelease]
