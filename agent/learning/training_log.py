"""Which labels a station's models have been trained on."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import Field

from fileio.state_file import StateFile, VersionedState


class _State(VersionedState):
    first_round: dict[int, int] = Field(default_factory=dict)
    """By a label's revision: the first round that learnt from it."""


class TrainingLog:
    """Records the labels of each round in which this station's training counted."""

    def __init__(self, folder: Path) -> None:
        self._file = StateFile(folder / "trained.json", _State())

    def begin(self, learned: int) -> None:
        """Count the labels up to revision `learned` as trained on, if the log is still empty."""
        if not self._file.value.first_round:
            self._file.value = _State(first_round=dict.fromkeys(range(1, learned + 1), 1))

    def note(self, round_number: int, revisions: Iterable[int]) -> None:
        """Record that a round has learnt from these labels."""
        if new := set(revisions) - self.seen_by(round_number):
            known = self._file.value.first_round
            self._file.change(first_round=known | dict.fromkeys(new, round_number))

    def seen_by(self, round_number: int) -> set[int]:
        """The revisions of the labels that this round or an earlier one has learnt from."""
        return {one for one, first in self._file.value.first_round.items() if first <= round_number}
