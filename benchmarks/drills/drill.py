"""What every drill shares: a plant with boards flowing, and the same checks at its end."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rig.daemon import Daemon
from rig.ledger import SavedLabel, Verdict
from rig.line import Line, running_line
from rig.mosquitto import wait_for
from rig.plant import Plant, running_plant

STOP_SECONDS = 10
PATIENCE_SECONDS = 1800
"""For one piece of work, such as a phase of a round. A busy machine must not fail a drill."""
_SHOWN_FAULTS = 5
# Half of the boards here are defective on purpose.
_PROCESS_ALARMS = {"repeat", "yield", "errors"}


def say(text: str) -> None:
    print(f"  {text}", flush=True)


class Drill:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.faults: list[str] = []
        self._counts = ["-"] * 7
        self._stops: list[float] = []

    def figures(self) -> list[str]:
        return [*self._counts, f"{max(self._stops):.1f}" if self._stops else "-"]

    def fail(self, *faults: str) -> None:
        self.faults += faults
        for fault in faults[:_SHOWN_FAULTS]:
            say(f"FAULT: {fault}")

    def expect(self, what: str, condition: Callable[[], object], seconds: float = 120) -> None:
        try:
            wait_for(condition, seconds)
        except TimeoutError:
            raise TimeoutError(f"waited {seconds:.0f} seconds until {what}") from None

    def stop(self, daemon: Daemon, when: str = "") -> None:
        self._stops.append(seconds := daemon.terminate())
        text = f"the {daemon.name} stopped {when or 'at rest'} in {seconds:.1f} s"
        if seconds > STOP_SECONDS or daemon.process.returncode:
            self.fail(f"{text}, with status {daemon.process.returncode}")
        elif when:
            say(text)

    @contextmanager
    def staged(self, **settings: Any) -> Iterator[tuple[Plant, Line]]:
        """The body does the harm. A round must then complete, and the records be whole."""
        with running_plant(self.folder, **settings) as plant, running_line(plant) as line:
            with line.flowing():
                yield plant, line
                number = plant.complete_round(PATIENCE_SECONDS)
                say(f"round {number} has put a new model on the line")
            self._audit(plant, line)
            with suppress(TimeoutError):
                wait_for(lambda: _alarms_of(plant).keys() <= _PROCESS_ALARMS, 30)
            alarms = _alarms_of(plant)
            self.fail(*(f"still raised: {alarms[n]}" for n in alarms.keys() - _PROCESS_ALARMS))
            self.stop(plant.agent)
            self.stop(plant.aggregator)

    def _audit(self, plant: Plant, line: Line) -> None:
        ledger, fewest, deadline = line.ledger, math.inf, math.inf
        # The last boards are still on their way, and a second verdict would follow them closely.
        while (
            left := len(ledger.verdict_faults(records_of(plant)))
        ) and time.monotonic() < deadline:
            if left < fewest:  # the station is still working off the files that wait
                fewest, deadline = left, time.monotonic() + 30
            time.sleep(1)
        time.sleep(1.5)
        records = records_of(plant)
        checks = (
            ledger.lost_labels(_labels_of(plant, records)),
            ledger.verdict_faults(records),
            ledger.false_passes(records),
        )
        for faults in checks:
            self.fail(*faults)
        # A station that called everything an error would pass the checks above.
        errors = (record["source"] for record in records if record["verdict"] == "error")
        sound = [name for name in errors if ledger.sent.get(name) != "unreadable"]
        if len(sound) > len(records) / 20:
            self.fail(f"{len(sound)} sound boards got the verdict error")
        rounds = len(plant.aggregator.get("/api/status", rounds=1000)["releases"]) - 1
        passed = sum(record["verdict"] == "pass" for record in records)
        counts = len(ledger.sent), passed, len(ledger.labels), *map(len, checks), rounds
        self._counts = [str(count) for count in counts]


def _alarms_of(plant: Plant) -> dict[str, str]:
    return {**plant.alarms(), **plant.aggregator.get("/api/status")["alarms"]}


def records_of(plant: Plant) -> list[Verdict]:
    records: list[Verdict] = []
    while True:
        page = plant.agent.get("/api/boards", limit=1000, offset=len(records))
        records += page["boards"]
        if not page["more"]:
            return records


def _labels_of(plant: Plant, records: list[Verdict]) -> list[SavedLabel]:
    labels = []
    for record in (record for record in records if record["revision"]):
        path = f"/api/boards/{record['id']}"
        digest = hashlib.sha256(plant.agent.http.get(f"{path}/image").content).hexdigest()
        for label in plant.agent.get(path)["labels"]:
            boxes = [(box["label"], box["xyxy"]) for box in label["boxes"]]
            labels.append(SavedLabel(record["uid"], label["note"], boxes, digest))
    return labels
