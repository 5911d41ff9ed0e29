"""A make-believe production line and its scripted technician, beside one real station."""

import itertools
import shutil
import threading
from http import HTTPStatus
from pathlib import Path
from urllib.error import HTTPError

from boards.boxes import Boxes
from fedaoi.demo.client import StationClient
from fedaoi.demo.supply import SiteSupply

AUTHOR = "Scripted technician (demo)"
_QUICK_SECONDS, _STEADY_SECONDS = 0.12, 2.5
_LEFT_FOR_A_PERSON = 10
"""One board in this many stays in the queue, for a person to try labelling."""


class Line(StationClient):
    """Feeds its station's folder with boards, and labels them from their ground truth."""

    def __init__(self, name: str, port: int, inbox: Path, supply: SiteSupply) -> None:
        super().__init__(name, port)
        self._inbox, self._supply = inbox, supply
        self._truth: dict[str, Boxes] = {}

    def run(self, stop: threading.Event) -> None:
        """Feed and label boards until stopped."""
        try:
            for number in itertools.count(1):
                self._feed(number)
                quick = number < self._supply.at_once
                if stop.wait(_QUICK_SECONDS if quick else _STEADY_SECONDS):
                    return
                if not quick or number % 5 == 0:
                    self._label()
        except Exception as error:  # The demo's main thread reports it.
            self.failure = error

    def _feed(self, number: int) -> None:
        sample, is_new = next(self._supply.boards)
        name = f"{number:05}-{sample.image.name[-100:]}"
        if is_new and number % _LEFT_FOR_A_PERSON:
            self._truth[name] = sample.boxes
        shutil.copyfile(sample.image, draft := self._inbox / f".{name}.tmp")
        draft.rename(self._inbox / name)

    def _label(self) -> None:
        if not self._truth:
            return
        for board in self.call("/api/queue?limit=500")["boards"]:
            if (truth := self._truth.pop(board["source"], None)) is None:
                continue
            boxes = [{"label": row["label"], "xyxy": row["xyxy"]} for row in truth.to_json()]
            label = {"base_revision": 0, "author": AUTHOR, "boxes": boxes}
            try:
                self.call(f"/api/boards/{board['id']}/label", label)
            except HTTPError as error:
                # A conflict means that a person got there first, and their label stands.
                if error.code != HTTPStatus.CONFLICT:
                    raise
