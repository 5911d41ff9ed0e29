"""A line on its first day: good boards, no labels, and faults that no class describes."""

import itertools
import logging
import threading
import time
from pathlib import Path
from typing import Any

from boards.images import encode_image
from boards.synthetic import Design, Look, render
from boards.synthetic.unnamed import paint_fault
from fedaoi.backbone import fetch_if_online
from fedaoi.demo.client import StationClient
from models.errors import ModelError
from models.inspector import UNKNOWN
from models.reference import BACKBONE, find_backbone
from service.errors import ServiceError
from service.job import Job

log = logging.getLogger(__name__)

NAME = "first-day"
_PRODUCT = "/api/products/default"
_GOOD_BOARDS = 12
_FAULTS = ("stain", "hair", "residue", "scratch")
_SIZE_WH = (640, 480)
_FIRST_SEED = 2_000_000
"""Past the seeds of the starter's own boards."""
_STEADY_SECONDS = 8
_DOWNLOAD_SECONDS = 90


def weights_folder(stop: threading.Event) -> Path:
    """Where the backbone's weights are, after a download if need be. Raises `ModelError`."""
    try:
        return find_backbone().parent
    except ModelError:
        log.info("Downloading %s from the Hugging Face hub, once", BACKBONE)
    # In a child process, so that a network which never answers cannot hold the demo up.
    download, deadline = Job(fetch_if_online), time.monotonic() + _DOWNLOAD_SECONDS
    try:
        while not download.wait(0.2):
            if stop.is_set() or time.monotonic() > deadline:
                raise ModelError("the weights did not arrive in time; run `fedaoi backbone`")
        return download.result().parent
    except ServiceError as error:
        raise ModelError(str(error)) from None
    finally:
        download.cancel()


def left_out(reason: str) -> dict[str, Any]:
    """Say that the demo goes on without this part, and return that as its outcome."""
    log.info("Left out: catching a fault that has no class, because %s", reason)
    return {"shown": False, "reason": reason}


class FirstDayLine(StationClient):
    """Teaches its station from good boards, and then shows it sound and faulty ones."""

    def __init__(self, port: int, seed: int) -> None:
        super().__init__(NAME, port)
        self._seed = _FIRST_SEED + seed
        self._design = Design.random(self._seed, _SIZE_WH)
        self._look = Look.random(self._seed, "deep green")
        self._numbers, self._names = itertools.count(1), itertools.count(1)
        self.outcome: dict[str, Any] | None = None
        """The demo's `teaching` in its JSON, once that is known."""

    def run(self, stop: threading.Event) -> None:
        """Until stopped. After the first few, boards go on coming slowly for those who watch."""
        try:
            if not (reference := self._teach(stop)):
                return
            self.outcome = self._show(reference)
            for kind in itertools.cycle(k for fault in _FAULTS for k in (None, None, fault)):
                if stop.wait(_STEADY_SECONDS):
                    return
                self._inspect(kind)
        except Exception as error:
            self.failure = error

    def _teach(self, stop: threading.Event) -> str | None:
        """The reference's id, or None if teaching failed or the demo stopped."""
        for number in range(1, _GOOD_BOARDS + 1):
            self.call(f"{_PRODUCT}/good-boards?file_name=good-{number:02}.jpg", self._board())
        log.info("Station %s learns from %d good boards, with no labels", NAME, _GOOD_BOARDS)
        while not stop.wait(0.5):
            teaching = self.call(f"{_PRODUCT}/teaching")
            if teaching["state"] == "taught":
                return str(teaching["reference"]["id"])
            if teaching["state"] == "failed":
                self.outcome = left_out(f"teaching failed: {teaching['problem']}")
                break
        return None

    def _show(self, reference: str) -> dict[str, Any]:
        good = [self._inspect()["verdict"] for _ in _FAULTS]
        log.info("Station %s passes %d of %d more good boards", NAME, good.count("pass"), len(good))
        faults = []
        for kind in _FAULTS:
            board = self._inspect(kind)
            labels = sorted({defect["label"] for defect in board["defects"]})
            told = f"{board['verdict']}, as {' and '.join(labels)}" if labels else board["verdict"]
            told += ", an escape" if board["verdict"] == "pass" else ""
            log.info("Station %s sees a fault that has no class (%s): %s", NAME, kind, told)
            faults.append({"kind": kind, "verdict": board["verdict"], "labels": labels})
        return {
            "shown": any(UNKNOWN in fault["labels"] for fault in faults),
            "reference": reference,
            "taught_from": _GOOD_BOARDS,
            "good": len(good),
            "false_rejects": len(good) - good.count("pass"),
            "faults": faults,
        }

    def _board(self, fault: str | None = None) -> bytes:
        seed = self._seed * 100_000 + next(self._numbers)
        image = render(self._design, self._look, seed, 0)[0]
        return encode_image(paint_fault(image, fault, seed)[0] if fault else image)

    def _inspect(self, fault: str | None = None) -> dict[str, Any]:
        route = f"/api/inspect?name={next(self._names):05}-{fault or 'good'}.jpg"
        return dict(self.call(route, self._board(fault), "POST"))
