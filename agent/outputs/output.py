"""The interface that every output implements, and the list that the pipeline ends in."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent.board import Board
from agent.error_boundary import ErrorBoundary
from agent.labelling.decisions import Decision
from agent.outputs.handshake import Handshake
from agent.store.outbox import Outbox, OutboxMessage
from service.config import Section


class Output:
    """Something that is told of every verdict. Override only what the output needs.

    Methods are called from the station's threads and must return at once, so an output that
    talks to a network does so on a thread of its own.
    """

    def start(self) -> None:
        """Begin. This is called once, before the first board."""

    def stop(self) -> None:
        """End. This is called once, after the last board."""

    def publish(self, board: Board) -> None:
        """Report a verdict. They come in order, and `board.id` is None until one is stored."""

    def state_changed(self) -> None:
        """React to a change of the model, the product or an alarm, or to a new label."""

    def alarms(self) -> dict[str, str | None]:
        """Each of this output's alarms by name: its message, or None while it is clear."""
        return {}

    def outbox_message(
        self, board: Board, decision: Decision | None = None
    ) -> OutboxMessage | None:
        """What to put in the outbox, in the transaction that stores this verdict or decision.

        The outbox has a single reader, so only one output of a station may use it.
        """
        return None


@dataclass(frozen=True)
class OutputContext:
    """What a station offers to its outputs."""

    station_name: str
    state_dir: Path
    handshake: Handshake
    outbox: Outbox
    state: Callable[[], dict[str, Any]]
    """The station's name, model, product, shadow mode and alarms, ready for JSON."""


class OutputConfig(Section):
    """An output's table in the config file. A field of this type in `AgentConfig` registers it."""

    @abstractmethod
    def open(self, context: OutputContext) -> Output:
        """Make the output. Raise `ServiceError` for what a person must fix, such as a busy port."""


class Outputs:
    """A station's outputs. One that raises gets an alarm, and the others are still told."""

    def __init__(self) -> None:
        self._outputs: dict[Output, ErrorBoundary] = {}

    def __iter__(self) -> Iterator[Output]:
        return iter(self._outputs)

    def add(self, *outputs: Output) -> None:
        """Outputs are told in the order in which they were added."""
        for output in outputs:
            self._outputs[output] = ErrorBoundary(f"Reporting a verdict to {type(output).__name__}")

    def publish(self, board: Board) -> None:
        """Tell every output of a verdict."""
        for output, boundary in self._outputs.items():
            with boundary:
                output.publish(board)

    def state_changed(self) -> None:
        """Tell every output to look at the station's state again."""
        for output in self:
            output.state_changed()

    def alarms(self) -> dict[str, str | None]:
        """The alarms of all outputs."""
        return {name: message for output in self for name, message in output.alarms().items()}

    def outbox_message(
        self, board: Board, decision: Decision | None = None
    ) -> OutboxMessage | None:
        """The message of the output that reads the outbox, if there is one."""
        return next(filter(None, (output.outbox_message(board, decision) for output in self)), None)

    def software_problem(self) -> str | None:
        """An alarm's text, while an output raises on verdicts."""
        return next(filter(None, (each.problem for each in self._outputs.values())), None)
