"""A watched folder without a station."""

import itertools

from agent.capture.config import SourceConfig
from agent.capture.folder.queue import Arrival
from agent.capture.folder.source import FolderSource
from agent.capture.source import NO_TICKET, LineSetup
from agent.store import Store
from tests.support.station import (
    record,
    stored,
)


class Watcher:
    """A folder source, polled by hand, whose captures are stored without being inspected."""

    def __init__(self, tmp_path, **settings):
        self.captures = []
        self.store = Store(tmp_path / "state")
        settings = {"kind": "folder", "path": tmp_path / "in", "settle_seconds": 0} | settings
        self.tickets = itertools.count(1)
        self.source = FolderSource(
            SourceConfig(**settings),
            self.store,
            self._submit,
            self.store.boards.file_mark,
            self.tickets.__next__,
            lambda *_: Arrival(LineSetup("default")),
        )

    def _submit(self, capture):
        self.captures.append(capture)
        self.store.boards.mark_file(capture.file)
        capture.progress.records.append(record("error") if capture.error else stored(self.store))
        capture.progress.resolve(capture.progress.records[0])
        capture.progress.inspected.set()

    def poll(self, most=100):
        self.captures.clear()
        self.source.scan()
        for _ in range(most):
            self.source.submitter.submit_next()
        self.source.tidier.catch_up()
        return [capture.name for capture in self.captures]

    def signalled(self):
        """The files of one poll that may answer the PLC."""
        self.poll()
        return [capture.name for capture in self.captures if capture.trigger.ticket != NO_TICKET]
