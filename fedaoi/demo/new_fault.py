"""One line meets a fault that no model has seen, names it, and the other lines learn the name."""

import itertools
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boards.boxes import Boxes, intersections, iou
from boards.images import encode_image
from boards.samples import STARTER_CLASSES, Sample
from boards.synthetic import Design, Look, render
from boards.synthetic.unnamed import paint_fault
from fedaoi.demo.client import StationClient
from fedaoi.demo.configs import new_fault_configs
from fedaoi.demo.line import AUTHOR
from fedaoi.demo.processes import Processes, free_ports
from fedaoi.demo.run import FIRST_PAGE_PORT, Stopped
from models.evaluation.samples import count_samples
from models.folder import STARTER, ModelFolder
from models.inspector import UNKNOWN, Inspector
from service.errors import ServiceError

log = logging.getLogger(__name__)

RECALL, MOST_LOSS, MOST_ROUNDS = 0.8, 0.02, 5
_MASKS = ("deep green", "blue", "red")
_SIZE_WH = (640, 480)
_FIRST_SEED = 3_000_000
"""Past the seeds of the starter's own boards."""
_GOOD_BOARDS, _KNOWN_BOARDS, _NAMED_BOARDS, _TEST_BOARDS = 8, 40, 30, 40
_PRODUCT = "/api/products/default"
_PATIENCE_SECONDS = 1800


@dataclass(frozen=True)
class Story:
    """The story ends once the name has spread, or after `rounds`."""

    folder: Path
    backbone: Path
    fault: str = "stain"
    rounds: int = MOST_ROUNDS
    steps: int = 400
    seed: int = 0


class _Site(StationClient):
    """A station with a product and a colour of its own, and its scripted technician."""

    def __init__(self, number: int, port: int, story: Story) -> None:
        super().__init__(f"line-{number + 1}", port)
        self._story, self._seed = story, _FIRST_SEED + 100 * story.seed + number
        self._design = Design.random(self._seed, _SIZE_WH)
        self._look = Look.random(self._seed, _MASKS[number])
        self._numbers = itertools.count()

    def board(self, defects: int = 0, new_fault: bool = False) -> tuple[bytes, Boxes]:
        seed = self._seed * 100_000 + next(self._numbers)
        image, boxes = render(self._design, self._look, seed, defects, STARTER_CLASSES)
        if new_fault:
            image, boxes = paint_fault(image, self._story.fault, seed)
        return encode_image(image), boxes

    def add_good_boards(self) -> None:
        for number in range(_GOOD_BOARDS):
            self.call(f"{_PRODUCT}/good-boards?file_name=good-{number}.jpg", self.board()[0])

    def is_taught(self) -> bool:
        teaching = self.call(f"{_PRODUCT}/teaching")
        if teaching["state"] == "failed":
            raise ServiceError(f"{self.name} could not be taught: {teaching['problem']}")
        return bool(teaching["state"] == "taught")

    def inspect(self, data: bytes) -> dict[str, Any]:
        return dict(self.call(f"/api/inspect?name={next(self._numbers):05}.jpg", data, "POST"))

    def label(self, board: dict[str, Any], truth: Boxes) -> None:
        boxes = [{"label": box["label"], "xyxy": box["xyxy"]} for box in truth.to_json()]
        label = {"base_revision": 0, "author": AUTHOR, "boxes": boxes, "new_names": True}
        self.call(f"/api/boards/{board['id']}/label", label)

    def test_boards(self) -> list[Sample]:
        """With the known classes, and a golden board. No station ever sees them."""

        def written(number: int, defects: int) -> tuple[Path, Boxes]:
            data, boxes = self.board(defects)
            (path := self._story.folder / f"{self.name}-test-{number}.jpg").write_bytes(data)
            return path, boxes

        golden = written(0, 0)[0]
        return [Sample(*written(number + 1, 5), golden) for number in range(_TEST_BOARDS)]


def tell(story: Story, stop: threading.Event) -> dict[str, Any]:
    """Run it through real services, and return the figures."""
    fleet_port, *ports = free_ports(len(_MASKS) + 1, FIRST_PAGE_PORT)
    (broker_port,) = free_ports(1)
    sites = [_Site(number, port, story) for number, port in enumerate(ports)]
    fleet = StationClient("aggregator", fleet_port)
    pages = {
        one.name: port for one, port in zip((fleet, *sites), (fleet_port, *ports), strict=True)
    }
    configs = new_fault_configs(story.folder, pages, broker_port, story.backbone, story.steps)
    with Processes(story.folder) as processes:

        def wait(done: Callable[[], object]) -> None:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while time.monotonic() < deadline:
                with suppress(OSError):  # a service is still starting
                    if done():
                        return
                if stop.wait(0.5):
                    raise Stopped
                processes.check()
            raise ServiceError("the demo's services have stopped making progress")

        processes.start("broker", "fedaoi.demo.broker", broker_port)
        for one in (*sites, fleet):
            service = "aggregator" if one is fleet else "agent"
            processes.start(one.name, "fedaoi", service, "--config", configs[one.name])
            log.info("%s: %s", one.name, one.url)
        wait(lambda: [one.call("/api/status") for one in (*sites, fleet)])
        _set_up(sites, wait)
        caught = _meet_and_name(sites[0], story.fault)
        sites[0].call("/api/names/propose", {"name": story.fault}, "POST")
        wait(lambda: fleet.call("/api/status")["proposals"])
        fleet.call("/api/proposals/accept", {"name": story.fault}, "POST")
        log.info("Its admin proposes the name, with no picture, and the fleet's admin accepts it")
        rounds = _learn(story, fleet, sites, wait)
    last = rounds[-1]
    met = min(last["recall"].values()) >= RECALL and last["worst_loss"] <= MOST_LOSS
    return {"fault": story.fault, **caught, "rounds": rounds, "met": met}


def _set_up(sites: list[_Site], wait: Callable[[Callable[[], object]], None]) -> None:
    log.info("Each station is taught from %d good boards of its own product", _GOOD_BOARDS)
    for site in sites:
        site.add_good_boards()
    wait(lambda: all(site.is_taught() for site in sites))
    log.info("A script labels %d boards with the usual defects at each", _KNOWN_BOARDS)
    for site in sites:
        for _ in range(_KNOWN_BOARDS):
            data, truth = site.board(defects=4)
            site.label(site.inspect(data), truth)


def _meet_and_name(site: _Site, fault: str) -> dict[str, int]:
    """Only a board that is stopped reaches the technician."""
    met = as_unknown = named = 0
    while named < _NAMED_BOARDS:
        if met == 5 * _NAMED_BOARDS:
            raise ServiceError(f"{site.name} stopped only {named} of {met} boards with a {fault}")
        data, truth = site.board(new_fault=True)
        calls = Boxes.from_json((board := site.inspect(data))["defects"])
        on_it = calls[intersections(calls.xyxy, truth.xyxy).sum(axis=1) > 0]
        met, as_unknown = met + 1, as_unknown + (UNKNOWN in on_it.labels)
        if len(on_it):
            site.label(board, truth)
            named += 1
    log.info(
        "%s meets %d boards with a fault that has no class: %d fail as unknown",
        site.name,
        met,
        as_unknown,
    )
    log.info("Its technician names it %s, on %d boards", fault, named)
    return {"met_on": met, "caught_as_unknown": as_unknown, "named_on": named}


def _learn(
    story: Story,
    fleet: StationClient,
    sites: list[_Site],
    wait: Callable[[Callable[[], object]], None],
) -> list[dict[str, Any]]:
    test = [sample for site in sites for sample in site.test_boards()]
    faulty = {site: [site.board(new_fault=True) for _ in range(_TEST_BOARDS)] for site in sites[1:]}
    before, rounds = _scores(STARTER, test), list[dict[str, Any]]()

    def has_ended() -> bool:
        return sum(bool(one["outcome"]) for one in fleet.call("/api/status")["rounds"]) > len(
            rounds
        )

    def have_settled() -> bool:
        newest = fleet.call("/api/status")["releases"][0]
        models = [site.call("/api/model") for site in sites]
        refused = f"release {newest['sequence']} refused"
        return all(
            one["live"]["id"] == newest["model"] or refused in one["note"] for one in models
        ) and all(site.is_taught() for site in sites)

    while len(rounds) < story.rounds:
        if rounds:  # accepting the name has asked for the first
            fleet.call("/api/rounds", {}, "POST")
        wait(has_ended)
        wait(have_settled)
        status = fleet.call("/api/status")
        release = story.folder / "aggregator" / "releases" / str(status["releases"][0]["sequence"])
        after = _scores(release, test)
        recall = {site.name: _recall(site, story.fault, boards) for site, boards in faulty.items()}
        loss = max(before[name] - after[name] for name in before)
        record = status["rounds"][0]
        rounds.append(
            {"outcome": record["outcome"], "recall": recall, "worst_loss": round(loss, 4)}
        )
        log.info("Round %d: %s. %s", len(rounds), record["outcome"], record["reason"])
        for name, share in recall.items():
            log.info(
                "  %s, which never labelled one, calls %.0f%% of them by name", name, 100 * share
            )
        log.info("  The other class that fares worst changes by %+.3f in AP50", -loss)
        if min(recall.values()) >= RECALL and loss <= MOST_LOSS:
            break
    return rounds


def _scores(model: Path, test: list[Sample]) -> dict[str, float]:
    return count_samples(
        Inspector(ModelFolder.open(model), 1, int8=False), test
    ).average_precision()


def _recall(site: _Site, fault: str, boards: list[tuple[bytes, Boxes]]) -> float:
    """In the station's own verdicts, at its own threshold, with a box of IoU 0.5 or more."""
    found = 0
    for data, truth in boards:
        calls = Boxes.from_json(site.inspect(data)["defects"])
        named = calls[[label == fault for label in calls.labels]]
        found += bool((iou(named.xyxy, truth.xyxy) >= 0.5).any())
    return found / len(boards)
