"""The names that a technician can give: the model's, and those proposed here."""

import threading
from dataclasses import dataclass
from difflib import SequenceMatcher

from agent.live_model import LiveModel
from agent.store.changes import Change
from agent.store.names import Names
from boards.class_names import ClassMatcher, tidy
from boards.errors import DataError
from federation.errors import FederationError
from federation.lifecycle import check_new_class
from models.inspector import RESERVED_LABELS

_SIMILAR = 0.72
_NUMBER_KEYS = range(1, 10)


@dataclass(frozen=True)
class NameInUse:
    """One name in use."""

    name: str
    state: str
    """`class` once the live model has it, and until then a state of `agent.store.names`."""
    formerly: list[str]
    boards: int
    """How many are labelled with it."""


class Vocabulary:
    """Lists, finds and changes the names of faults.

    A name is a proposal until the live model has it, in its detector or its classifier.
    """

    def __init__(self, names: Names, model: LiveModel) -> None:
        self._names = names
        self._model = model
        self._renaming = threading.Lock()

    def offered(self) -> list[str]:
        """The classes in the model's order, and then the proposals."""
        classes = map(self._names.current, self._model.folder.manifest.names)
        proposals = sorted(self._names.in_labels() - set(RESERVED_LABELS))
        return list(dict.fromkeys([*classes, *proposals]))

    def describe(self) -> list[NameInUse]:
        """Each of `offered`, with its state, its former names and its number of boards."""
        names, states = self._names, self._names.states()
        return [
            NameInUse(
                name,
                "class" if self._is_class(name) else states.get(name, "proposed"),
                names.spellings(name)[1:],
                names.boards_labelled(name),
            )
            for name in self.offered()
        ]

    def number_keys(self) -> dict[int, str]:
        """The name that each number key gives. A key keeps its name for as long as that is in use.

        It follows a rename or a merge, and only a free key goes to a new name.
        """
        with self._renaming:
            offered = self.offered()
            keys = {key: name for key, name in self._names.number_keys().items() if name in offered}
            free = [key for key in _NUMBER_KEYS if key not in keys]
            waiting = [name for name in offered if name not in keys.values()]
            if new := dict(zip(free, waiting, strict=False)):
                self._names.assign_keys(new)
            return keys | new

    def resolve(self, typed: str) -> str:
        """The name in use that this is a spelling of, or else a new one. Raises `DataError`."""
        known = [*self.offered(), *self._names.successors, *RESERVED_LABELS]
        if (name := ClassMatcher(known).match(typed)) not in known:
            _check(name, self.offered())
        return self._names.current(name)

    def similar(self, typed: str) -> list[str]:
        """The names in use that someone who types this may mean, the likeliest first."""
        wanted = ClassMatcher(self.offered()).match(typed)
        scores = {
            name: max(_likeness(wanted, one) for one in self._names.spellings(name))
            for name in self.offered()
        }
        return sorted((n for n in scores if scores[n] >= _SIMILAR), key=lambda n: -scores[n])

    def resolve_for(self, old: str, typed: str) -> str:
        """The name that `old` gets if it is renamed as typed. Raises `DataError`."""
        # An earlier name is taken up again, where `resolve` would lead from it back to `old`.
        spellings = self._names.spellings(old)
        new = tidy(typed) if tidy(typed) in spellings else self.resolve(typed)
        if new == old != tidy(typed):  # the same word, spelt or spaced in another way
            _check(new := tidy(typed), [])
        if new == old or new in RESERVED_LABELS:
            raise DataError(f"{old} cannot be renamed to {new}")
        return new

    def rename(self, old: str, typed: str, author: str) -> int:
        """Rename, or merge into a name that is in use. Returns the id of the change."""
        with self._renaming:
            names = self._names
            if old not in self.offered():
                raise DataError(f"no fault is called {old} here")
            new = self.resolve_for(old, typed)
            return names.set_successors(old, {new: None, old: new}, author)

    def take_back(self, change: Change, author: str) -> None:
        """Undo a rename or a merge, unless one of its names has been changed since."""
        with self._renaming:
            successors = self._names.successors
            if any(successors.get(name) != after for name, after in change.after.items()):
                raise DataError(f"{change.subject} has been renamed again since; undo that first")
            self._names.set_successors(change.subject, change.before, author)

    def send(self, name: str, author: str, sent: bool = True) -> None:
        """Offer a proposal to the fleet, or stop offering it."""
        if name not in self.offered() or self._is_class(name):
            raise DataError(f"{name} is no proposal")
        _check(name, list(self._model.folder.manifest.names))
        self._names.set_state(name, "sent" if sent else "proposed", author)

    def _is_class(self, name: str) -> bool:
        return self._names.class_for(name, self._model.folder.manifest.names) is not None


def _check(name: str, taken: list[str]) -> None:
    try:
        check_new_class(name, taken)
    except FederationError as error:
        raise DataError(str(error)) from None


def _likeness(typed: str, name: str) -> float:
    if typed == name:
        return 3
    if name.startswith(typed):
        return 2
    return 1 if typed in name else SequenceMatcher(None, typed, name).ratio()
