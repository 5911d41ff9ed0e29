"""The station's examples, as a round of sums reads them."""

from collections.abc import Collection
from dataclasses import replace

from agent.store import Store
from models.classifier import Examples


class StationExamples:
    """The examples of the station's labelled faults.

    Only `version` is cheap enough to poll. The others read every label.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    @property
    def version(self) -> int:
        """A number that changes whenever the examples or their names may have changed."""
        store = self._store
        renames = tuple(store.names.successors.items())
        return hash((store.labels.revision(), store.examples.changed_at(), renames))

    @property
    def is_complete(self) -> bool:
        """Whether the examples of every labelled board have been computed."""
        files = self._store.examples
        return all(files.read(board.sample) for board in files.faulty_boards())

    def by_board(self, classes: Collection[str]) -> list[tuple[str, Examples]]:
        """Each labelled board's `key`, with its examples if they are computed.

        One of `classes` that was renamed here keeps its name. The others have today's.
        """
        files, names, found = self._store.examples, self._store.names, []
        for board in files.faulty_boards():
            if features := files.read(board.sample):
                own = features.named(board.sample)
                labels = tuple(names.class_for(name, classes) or name for name in own.labels)
                found.append((board.key, replace(own, labels=labels)))
        return found
