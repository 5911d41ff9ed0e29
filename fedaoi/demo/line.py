"""A make-believe production line and its scripted technician, beside one real station."""

import itertools
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from boards.boxes import Boxes
from boards.images import read_bytes
from boards.samples import Sample
from fedaoi.demo.client import Conflict, ServiceClient
from fedaoi.demo.supply import SiteSupply
from service.errors import ServiceError

AUTHOR = "Scripted technician (demo)"
FIRST_BOARDS = 40
"""So many come before anything is learnt, so that the fleet knows the usual defects."""
_PRODUCT = "/api/products/default"
_QUICK_SECONDS, _STEADY_SECONDS = 0.12, 2.5
_LEFT_FOR_A_PERSON = 10
"""One board in this many stays in the queue, for a person to try labelling."""


class Line(ServiceClient):
    """Sends boards to its station, and labels them from their ground truth."""

    def __init__(self, name: str, port: int, supply: SiteSupply) -> None:
        super().__init__(name, port)
        self.supply = supply
        self._numbers = itertools.count(1)

    def add_good_board(self, sample: Sample, file_name: str) -> None:
        """Upload a good board, after which the station teaches the product again."""
        self.call(f"{_PRODUCT}/good-boards?file_name={file_name}", read_bytes(sample.image), "PUT")

    def reference(self) -> str | None:
        """The id of the station's reference, or None while it is being taught."""
        teaching = self.call(f"{_PRODUCT}/teaching")
        if teaching["state"] == "failed":
            raise ServiceError(f"{self.name} could not be taught: {teaching['problem']}")
        if teaching["state"] == "unproved":
            proof = self.call(f"{_PRODUCT}/proof")
            if proof["state"] in ("held", "failed"):
                cause = proof["problem"] or "it would lose a known fault"
                raise ServiceError(f"{self.name} holds its new reference for a person: {cause}")
        return teaching["reference"]["id"] if teaching["state"] == "taught" else None

    def inspect(self, sample: Sample) -> dict[str, Any]:
        """The board as the station has recorded it, with its verdict."""
        name = quote(f"{next(self._numbers):05}-{sample.image.name[-100:]}")
        return dict(self.call(f"/api/inspect?name={name}", read_bytes(sample.image)))

    def label(self, board: dict[str, Any], truth: Boxes) -> None:
        """Label a board from its ground truth, unless a person has labelled it already."""
        boxes = [{"label": box["label"], "xyxy": box["xyxy"]} for box in truth.to_json()]
        label = {"base_revision": 0, "author": AUTHOR, "boxes": boxes, "new_names": True}
        with suppress(Conflict):
            self.call(f"/api/boards/{board['id']}/label", label, "PUT")

    def run_first_boards(self) -> None:
        """Inspect the first boards and then label them, so that they are learnt as one batch."""
        count = min(FIRST_BOARDS, self.supply.at_once)
        for board, truth in [one for n in range(count) if (one := self._next_board(n))]:
            self.label(board, truth)

    def run(self, stop: threading.Event) -> None:
        """Keep sending the boards that follow the first ones, until stopped."""
        for number in itertools.count(FIRST_BOARDS):
            if stop.wait(_QUICK_SECONDS if number < self.supply.at_once else _STEADY_SECONDS):
                return
            if to_label := self._next_board(number):
                self.label(*to_label)

    def _next_board(self, number: int) -> tuple[dict[str, Any], Boxes] | None:
        """Inspect the supply's next board, and return it with its truth if it is to be labelled."""
        sample, is_to_label = next(self.supply.boards)
        board = self.inspect(sample)
        if is_to_label and (number + 1) % _LEFT_FOR_A_PERSON and board["verdict"] != "error":
            return board, sample.boxes
        return None
