"""What learning needs from the station. It calls these from its own threads."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from boards.samples import Sample

if TYPE_CHECKING:
    from agent.products.recipes import StoredRecipe
    from models.classifier import Examples
    from models.folder import ModelFolder


class LearningBoard(Protocol):
    """A board with its latest label."""

    @property
    def sample(self) -> Sample: ...

    @property
    def key(self) -> str:
        """The serial number, or else the image's hash. It decides the hold-out for good."""

    @property
    def revision(self) -> int:
        """The station's `label_revision` when this label was saved."""

    @property
    def sampled_pass(self) -> bool: ...


class ExampleSource(Protocol):
    """The examples of a station's present labels."""

    @property
    def version(self) -> int:
        """A number that changes whenever the examples may have. It is polled, so must be cheap."""

    @property
    def is_complete(self) -> bool:
        """Whether every labelled board has given its examples."""

    def by_board(self, classes: Sequence[str]) -> list[tuple[str, "Examples"]]:
        """Each board's key and examples. A name that was changed here is spelt as in `classes`."""


class StationPort(Protocol):
    @property
    def examples(self) -> ExampleSource: ...

    def labelled_boards(self) -> Sequence[LearningBoard]: ...

    def recipes(self) -> Mapping[str, "StoredRecipe"]:
        """How the line inspects each product, by name. The files last for the job that asks."""

    def label_revision(self) -> int:
        """Starts at 0 and rises by one with each label saved. Cheap: it is polled."""

    def proposals(self, state: str) -> dict[str, int]:
        """The new names that are `proposed`, or `sent` to the fleet, with their labelled boards."""

    def settle_proposal(self, name: str, as_class: str | None, by: str) -> None:
        """Record the class that a new name has become, or with None that it was declined."""

    def prove_model(
        self,
        folder: "ModelFolder",
        is_cancelled: Callable[[], bool],
        replaced: "ModelFolder | None" = None,
    ) -> list[str]:
        """Run a model over each challenge set, and name the products that would lose a fault.

        It is compared with the live model, or if it is live itself with the one that it `replaced`.
        Raises what `service.job.Worker.run` does.
        """

    def switch_model(self, folder: "ModelFolder", by: str = "") -> None:
        """Inspect the next board with this model, or raise ModelError and change nothing.

        `by` is who or what put it there, for the record.
        """

    def raise_alarm(self, name: str, message: str) -> None:
        """Raise the alarm of this name, or replace its message."""

    def clear_alarm(self, name: str) -> None:
        """Does nothing when the alarm is not raised."""
