"""The work that a site does for a federation, as the protocol sees it."""

import threading
from dataclasses import dataclass
from typing import Protocol

from federation.errors import FederationError
from federation.wire.messages import News, Order, Release, Status, Trial


@dataclass(frozen=True)
class Result:
    data: bytes
    samples: int = 0
    steps: int = 0


class Decline(FederationError):
    """The site will not do this task. The message goes to the aggregator: name no board in it."""


class Worker(Protocol):
    """The last three run one at a time, off the protocol's thread, with their files in the store.

    They should give up soon after `cancelled` is set. An error other than Decline means try again.
    """

    def status(self) -> Status: ...

    def hear(self, news: tuple[News, ...]) -> None: ...

    def train(self, order: Order, cancelled: threading.Event) -> Result: ...

    def score(self, trial: Trial, cancelled: threading.Event) -> Result: ...

    def consider(self, release: Release, cancelled: threading.Event) -> None: ...
