"""The demo's rounds of training, and the releases that the stations take from the fleet."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import wait
from typing import Any

from fedaoi.demo.client import ServiceClient
from fedaoi.demo.line import Line
from fedaoi.demo.watch import Supervisor
from service.errors import ServiceError

_LEISURELY_SECONDS = 30
"""Between the rounds of a demo that goes on until it is stopped."""
_MOST_ABANDONED = 3


def train(
    rounds: int | None,
    lines: Sequence[Line],
    fleet: ServiceClient,
    watch: Supervisor,
    is_asked: bool,
) -> None:
    """Run the lines, and have one round follow another, until so many have made a candidate.

    `is_asked` says that the first has been asked for already.
    """
    stop = threading.Event()
    running = watch.start(lambda line: line.run(stop), lines)
    asked, candidates, due_at = int(is_asked), set[int](), 0.0
    try:
        while not rounds or len(candidates) < rounds:
            recent = fleet.status()["rounds"]
            _report_rounds(recent, watch)
            report_stations(lines, watch)
            candidates |= {one["number"] for one in recent if _has_candidate(one)}
            ended = max((one["number"] for one in recent if one["outcome"]), default=0)
            if ended < asked:
                due_at = time.monotonic() + (0 if rounds else _LEISURELY_SECONDS)
            elif time.monotonic() >= due_at and len(candidates) != rounds:
                fleet.call("/api/rounds", {})
                asked = ended + 1
            watch.pause()
    finally:
        stop.set()
    wait(running)


def settle(lines: Sequence[Line], fleet: ServiceClient, watch: Supervisor) -> dict[str, Any]:
    """Wait for every station to take, hold or refuse the newest release, and return it."""
    newest: dict[str, Any] = {}

    def has_settled() -> bool:
        status = fleet.status()
        newest.update(status["releases"][0])
        answered = [_has_answered(line, newest, watch) for line in lines]
        return all(answered) and not (status["classes_requested"] or status["classifier"]["phase"])

    watch.until(has_settled, "the stations to install the last release")
    report_stations(lines, watch)
    return newest


def _has_answered(line: Line, release: dict[str, Any], watch: Supervisor) -> bool:
    model = line.call("/api/model")
    if (waiting := model["waiting"]) and waiting["id"] == release["model"]:
        watch.say_once(f"Station {line.name} holds a release for a person: {waiting['finding']}")
        return True
    # A station keeps its old model when the new one is worse on its own boards.
    refused = f"release {release['sequence']} refused" in model["note"]
    return refused or model["live"]["id"] == release["model"]


def report_stations(lines: Sequence[Line], watch: Supervisor) -> None:
    """Log each model that a station begins to use, and its first alert."""
    for line in lines:
        status = line.status()
        watch.say_once(f"Station {line.name} inspects with model {status['model']}")
        if status["alerts"]:
            watch.say_once(f"Station {line.name} raised its first alert")


def _has_candidate(round: dict[str, Any]) -> bool:
    return round["outcome"] not in (None, "abandoned")


def _report_rounds(recent: Sequence[dict[str, Any]], watch: Supervisor) -> None:
    """Log what is new. `recent` are the fleet's rounds, the newest first."""
    for one in reversed(recent):
        watch.say_once(f"Round {one['number']}: the stations fine-tune")
        if one["outcome"]:
            watch.say_once("Round {number}: {outcome}. {reason}".format(**one).strip())
    if [one["outcome"] for one in recent[:_MOST_ABANDONED]] == ["abandoned"] * _MOST_ABANDONED:
        raise ServiceError(f"the demo's rounds keep failing: {recent[0]['reason']}")
