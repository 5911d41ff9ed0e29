"""The work that a site does for a federation, as the protocol sees it."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from federation.errors import FederationError
from federation.wire.messages import (
    CheckRequest,
    EvaluateRequest,
    PoolRequest,
    Release,
    RoundResult,
    SiteStatus,
    TrainRequest,
)


@dataclass(frozen=True)
class TaskResult:
    data: bytes
    samples: int = 0
    steps: int = 0
    contribution: str = ""


class TaskDeclined(FederationError):
    """The site will not do this task. The message goes to the aggregator: name no board in it."""


class DetectorWorker(Protocol):
    """A site's part in rounds of the detector, as a `SiteClient` calls it.

    `train`, `evaluate` and `install` run off the protocol's thread, once their files are in the
    store. `install` may begin while one of the others runs. They should give up soon after
    `cancelled` is set. After any error other than TaskDeclined they are tried again.
    """

    def status(self) -> SiteStatus: ...

    def on_results(self, results: tuple[RoundResult, ...]) -> None: ...

    def on_answers(self, answers: Mapping[str, str | None]) -> None:
        """The class that each proposed name has become, or None for one that was declined."""

    def train(self, request: TrainRequest, cancelled: threading.Event) -> TaskResult: ...

    def evaluate(self, request: EvaluateRequest, cancelled: threading.Event) -> TaskResult: ...

    def install(self, release: Release, cancelled: threading.Event) -> None: ...


class NamingWorker(Protocol):
    """A site's part in rounds of sums. `pool` and `check` may run beside the detector's jobs."""

    def contribution(self, names: Sequence[str]) -> str:
        """The id of the sums that the site would share of these classes. Cheap: it is polled."""

    def pool(self, request: PoolRequest) -> TaskResult: ...

    def check(self, request: CheckRequest, cancelled: threading.Event) -> TaskResult: ...
