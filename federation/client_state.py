"""What a site's end of the protocol keeps across a restart."""

from typing import ClassVar

from pydantic import BaseModel, Field

from federation.state_migration import RenamedState
from federation.wire.fields import LANES, Lane, lane_of
from federation.wire.messages import Release, Reply, RoundStatus, Task


def position_of(task: Task) -> tuple[int, int]:
    """A task's round and the index of its stage, by which the tasks of one lane are ordered."""
    return task.round, LANES[lane_of(task.stage)].index(task.stage)


class Assignment(BaseModel):
    """What a site was last asked in one lane, and its reply."""

    task: Task | None = None
    reply: Reply | None = None
    reached: tuple[int, int] = (0, 0)
    """The latest round and stage. Earlier tasks are stale, or replayed."""


class ClientState(RenamedState, Assignment):
    """A site's saved state. The fields from `Assignment` are those of the detector's lane."""

    renamed_keys: ClassVar = {"considered": "handled_release", "answer": "reply"}

    aggregator_key: str = ""
    release: Release | None = None
    handled_release: int = 0
    naming: Assignment = Assignment()
    confirmed_sums: dict[str, str] = Field(default_factory=dict)

    def of(self, lane: Lane) -> Assignment:
        return self if lane == "detector" else self.naming

    def assigned(self, lane: Lane, **changes: object) -> "ClientState":
        """A copy with these changes to one lane's assignment."""
        if lane == "classifier":
            changes = {"naming": self.naming.model_copy(update=changes)}
        return self.model_copy(update=changes)

    def lanes_closed_by(self, status: RoundStatus) -> list[Lane]:
        """The lanes whose task the aggregator no longer waits for."""
        closed: list[Lane] = []
        if self.naming.task and self.naming.task.round <= status.naming_ended:
            closed.append("classifier")
        task = self.task
        if task and status.round >= task.round:
            is_current = (status.round, status.stage) == (task.round, task.stage)
            ended = any(one.round == task.round and one.outcome for one in status.results)
            # A status from before the judging of this round may arrive late.
            if not is_current and (ended or status.round > task.round or task.stage == "training"):
                closed.append("detector")
        return closed
