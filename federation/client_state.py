"""What a site's end of the protocol keeps across a restart."""

from pydantic import BaseModel, Field

from federation.stored_names import stored_names
from federation.wire.fields import Lane
from federation.wire.messages import Release, Reply, Task
from fileio.state_file import VersionedState


class Assignment(BaseModel):
    """What a site was last asked in one lane, and its reply."""

    model_config = stored_names(reply="answer")

    task: Task | None = None
    reply: Reply | None = None
    reached: tuple[int, int] = (0, 0)
    """The latest round and stage. Earlier tasks are stale, or replayed."""


class ClientState(VersionedState, Assignment):
    """The fields that it inherits are the detector's assignment."""

    model_config = stored_names(handled_release="considered", reply="answer")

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
