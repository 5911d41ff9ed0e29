"""Which labels a station's models have been trained on."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import Field

from federation.lost_rounds import is_lost
from federation.wire.fields import LostRounds
from fileio.state_file import StateFile, VersionedState


class _State(VersionedState):
    first_round: dict[int, int] = Field(default_factory=dict)
    """By a label's revision: the first round that learnt from it."""
    again: tuple[tuple[int, int], ...] = ()
    """Revisions and rounds, for labels that were learnt anew after a reset had lost them."""


class TrainingLog:
    """Records the labels of each round in which this station's training counted."""

    def __init__(self, folder: Path) -> None:
        self._file = StateFile(folder / "trained.json", _State())

    def begin(self, learned: int) -> None:
        """Count the labels up to revision `learned` as trained on, if the log is still empty."""
        if not self._file.value.first_round:
            self._file.value = _State(first_round=dict.fromkeys(range(1, learned + 1), 1))

    def note(self, round_number: int, lost: LostRounds, revisions: Iterable[int]) -> None:
        """Record that a round, whose model lacks the `lost` ones, has learnt from these labels."""
        if new := set(revisions) - self.seen_by(round_number, lost):
            state = self._file.value
            again = [(one, round_number) for one in sorted(new & state.first_round.keys())]
            first_round = dict.fromkeys(new, round_number) | state.first_round
            self._file.change(first_round=first_round, again=(*state.again, *again))

    def seen_by(self, round_number: int, lost: LostRounds) -> set[int]:
        """The revisions of the labels that the model of this round has learnt from."""
        state = self._file.value
        return {
            revision
            for revision, number in (*state.first_round.items(), *state.again)
            if number <= round_number and not is_lost(number, lost)
        }
