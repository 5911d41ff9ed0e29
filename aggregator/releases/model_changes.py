"""Changes to the model's shape between rounds: further classes, or another network."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from aggregator.releases.child_jobs import untrained_weights
from aggregator.releases.registry import Registry
from service.job import Job, JobFailed, JobInterrupted

log = logging.getLogger(__name__)

NETWORK_RETRY_SECONDS = 600.0


@dataclass(frozen=True)
class _Change:
    kind: Literal["new_class", "new_network"]
    failure: str
    """What an alarm says before the cause."""
    job: Job[Any]
    apply: Callable[[Any], None]
    started: float


class ModelChanges:
    """Prepares one change at a time in a child process, and then applies it to the registry."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._network_retry_at = 0.0
        self.pending: _Change | None = None
        self.alarms: dict[str, str] = {}

    @property
    def is_network_due(self) -> bool:
        """Whether the labels call for another network, and no recent try has failed."""
        state = self._registry.state
        due = state.misfit is not None and state.misfit.defects >= state.network_due_at
        return due and time.monotonic() >= self._network_retry_at

    def start_classes(self) -> None:
        """Begin to append the classes that were requested."""
        registry, added = self._registry, self._registry.state.classes_requested
        job = registry.start_class_export(registry.state.classes + added)
        failure = f"{', '.join(added)} could not be added"
        self.pending = _Change(
            "new_class", failure, job, registry.publish_classes, time.monotonic()
        )

    def start_network(self) -> None:
        """Begin to build the network that suits the labels."""
        registry, misfit = self._registry, self._registry.state.misfit
        assert misfit
        job = Job(partial(untrained_weights, misfit.architecture, registry.state.classes))
        failure = f"The fleet could not move to {misfit.architecture}"
        apply = partial(registry.change_network, misfit)
        self.pending = _Change("new_network", failure, job, apply, time.monotonic())

    def finish(self) -> bool:
        """Apply the pending change if its job has ended, and say whether it had."""
        change = self.pending
        if change is None or not change.job.wait(0):
            return False
        self.pending = None
        try:
            change.apply(change.job.result())
            self.alarms.pop(change.kind, None)
        except (JobFailed, JobInterrupted) as error:
            self.alarms[change.kind] = f"{change.failure}: {error}"
            log.error("%s", self.alarms[change.kind])
            if change.kind == "new_class":
                self._registry.state.classes_requested = ()
            else:
                self._network_retry_at = time.monotonic() + NETWORK_RETRY_SECONDS
        return True

    def cancel(self) -> None:
        """Drop the pending change, whose models are outdated. It starts again if still due."""
        if self.pending:
            self.pending.job.cancel()
            self.pending = None
