"""Starting the demo, telling what happens in it, and scoring the outcome."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aggregator.records import Records
from boards.boxes import Boxes
from boards.samples import Sample
from fedaoi.demo import first_day
from fedaoi.demo.client import StationClient
from fedaoi.demo.configs import agent_config, aggregator_config, first_day_config
from fedaoi.demo.first_day import FirstDayLine
from fedaoi.demo.line import Line
from fedaoi.demo.processes import Processes, free_ports
from fedaoi.demo.supply import Supply
from models.detector.scale import suggest_scale
from models.errors import ModelError
from models.evaluation.metrics import summarise
from models.evaluation.samples import inspect_samples, outcome_of
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector
from service.errors import ServiceError

log = logging.getLogger(__name__)

FIRST_PAGE_PORT = 8090
_START_SECONDS = 120
_SWITCH_SECONDS = 60
_TEACH_SECONDS = 300
_MOST_ABANDONED = 3


class Stopped(Exception):
    """Ctrl-C or SIGTERM."""


@dataclass(frozen=True)
class Plan:
    """What one run of the demo does. With `rounds` None, it goes on until stopped."""

    folder: Path
    model: Path
    supply: Supply
    rounds: int | None
    steps: int
    seed: int = 0
    secure: bool = False


def first_model(folder: Path, samples: Sequence[Sample]) -> Path:
    """The starter, or a copy of it with these boards' classes and scale."""
    starter = ModelFolder.open(STARTER)
    manifest, boxes = starter.manifest, Boxes.join([sample.boxes for sample in samples])
    extra = sorted(set(boxes.labels) - set(manifest.classes))
    scale = suggest_scale(boxes.sizes_wh.prod(axis=1) ** 0.5)
    if not extra and scale == manifest.scale:
        return STARTER
    from export.folder import export_folder
    from models.networks.classes import remap_classes

    classes = [*manifest.classes, *extra]
    return export_folder(
        remap_classes(starter.load_weights(), manifest.classes, classes),
        folder / "first-model",
        architecture=manifest.architecture,
        classes=classes,
        scale=scale,
        thresholds=manifest.thresholds,
    ).path


def run_demo(plan: Plan, stop: threading.Event) -> dict[str, Any]:
    """Runs for `plan.rounds` and returns the summary, or until stopped, which raises."""
    backbone, teaching = None, None
    try:
        backbone = first_day.weights_folder(stop)
    except ModelError as error:
        if stop.is_set():
            raise Stopped from None
        teaching = first_day.left_out(str(error))
    with Processes(plan.folder) as processes:
        lines, taught = _start(plan, processes, backbone)
        monitor = _Monitor(processes, lines, taught, stop)
        monitor.wait(
            lambda: all(map(_answers, monitor.scripts)), _START_SECONDS, "stations to start"
        )
        state_dir = plan.folder / "aggregator"
        monitor.wait(
            (state_dir / "aggregator.db").exists, _START_SECONDS, "the aggregator to start"
        )
        before = [line.call("/api/status")["model"] for line in monitor.lines]
        with closing(Records(state_dir)) as records:
            with _running(monitor.scripts):
                monitor.follow(records, plan.rounds)
                statuses = [line.call("/api/status") for line in monitor.lines]
                if taught:
                    monitor.wait(lambda: bool(taught.outcome), _TEACH_SECONDS, "teaching to end")
                    teaching = taught.outcome
            was_secure = all(record.request.secure for record in records.rounds())
            last = records.release_folder(records.releases(1)[0].message.sequence)
    test = plan.supply.test_boards()
    log.info("Scoring the first and the last model on %d boards that no station saw", len(test))
    return {
        "rounds": plan.rounds,
        "secure": was_secure,
        "map50_before": _map50(plan.model, test),
        "map50_after": _map50(last, test),
        "agents": [
            {
                "name": line.name,
                "boards_inspected": status["boards_inspected"],
                "model_before": model,
                "model_after": status["model"],
            }
            for line, model, status in zip(monitor.lines, before, statuses, strict=True)
        ],
        "teaching": teaching,
    }


def _start(
    plan: Plan, processes: Processes, backbone: Path | None
) -> tuple[list[Line], FirstDayLine | None]:
    folder, sites = plan.folder, plan.supply.sites
    fleet_port, *ports, first_day_port = free_ports(len(sites) + 2, FIRST_PAGE_PORT)
    (broker_port,) = free_ports(1)
    processes.start("broker", "fedaoi.demo.broker", broker_port)
    lines = []
    for number, (port, supply) in enumerate(zip(ports, sites, strict=True), start=1):
        name = f"line-{number}"
        config = agent_config(folder, name, plan.model, (broker_port, port), supply, plan.secure)
        processes.start(name, "fedaoi", "agent", "--config", config)
        lines.append(Line(name, port, folder / name / "inbox", supply))
        log.info("Station %s: %s", name, lines[-1].url)
    taught = None
    if backbone:
        taught = FirstDayLine(first_day_port, plan.seed)
        config = first_day_config(folder, taught.name, first_day_port, backbone)
        processes.start(taught.name, "fedaoi", "agent", "--config", config)
        log.info("Station %s, which has only good boards: %s", taught.name, taught.url)
    config = aggregator_config(
        folder,
        plan.model,
        (broker_port, fleet_port),
        len(sites),
        plan.rounds,
        plan.steps,
        plan.secure,
    )
    processes.start("aggregator", "fedaoi", "aggregator", "--config", config)
    log.info("Fleet:          http://127.0.0.1:%d", fleet_port)
    if plan.secure:
        log.info(
            "Secure aggregation: the aggregator and the broker see only sums over the stations"
        )
    log.info("A script labels from ground truth, and leaves some boards to you. Ctrl-C stops all.")
    return lines, taught


@contextmanager
def _running(lines: Sequence[Line | FirstDayLine]) -> Iterator[None]:
    stop = threading.Event()
    threads = [threading.Thread(target=line.run, args=(stop,), daemon=True) for line in lines]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


class _Monitor:
    def __init__(
        self,
        processes: Processes,
        lines: list[Line],
        taught: FirstDayLine | None,
        stop: threading.Event,
    ) -> None:
        self._processes, self.lines, self._stop = processes, lines, stop
        self.scripts: list[Line | FirstDayLine] = [*lines, taught] if taught else [*lines]
        self._logged: set[str] = set()

    def wait(self, done: Callable[[], bool], seconds: float, what: str) -> None:
        deadline = time.monotonic() + seconds
        while not done():
            if time.monotonic() > deadline:
                raise ServiceError(f"the demo waited {seconds:g} seconds for {what}")
            self._pause()

    def follow(self, records: Records, rounds: int | None) -> None:
        """Log progress until the rounds are over and the stations have the last release."""
        while not (rounds and (state := records.state()) and state.candidates >= rounds):
            self._log_progress(records)
            self._pause()
        deadline = time.monotonic() + _SWITCH_SECONDS
        # A station may keep its old model, when the new one is worse on its own boards.
        while time.monotonic() < deadline:
            if self._log_progress(records) == {records.releases(1)[0].message.model.id}:
                return
            self._pause()

    def _log_progress(self, records: Records) -> set[str]:
        """Returns the models that the stations run."""
        recent = records.rounds(_MOST_ABANDONED)
        for record in reversed(recent):
            self._log_once(f"Round {record.number}: the stations fine-tune")
            if record.outcome:
                self._log_once(f"Round {record.number}: {record.outcome}. {record.reason}".strip())
        if [record.outcome for record in recent] == ["abandoned"] * _MOST_ABANDONED:
            raise ServiceError(f"the demo's rounds keep failing: {recent[0].reason}")
        models = set()
        for line in self.lines:
            status = line.call("/api/status")
            models.add(status["model"])
            self._log_once(f"Station {line.name} inspects with model {status['model']}")
            if status["alerts"]:
                self._log_once(f"Station {line.name} raised its first alert")
        return models

    def _log_once(self, message: str) -> None:
        if message not in self._logged:
            self._logged.add(message)
            log.info("%s", message)

    def _pause(self) -> None:
        if self._stop.wait(0.5):
            raise Stopped
        self._processes.check()
        for line in self.scripts:
            if line.failure:
                raise ServiceError(f"the demo's script for {line.name} failed: {line.failure}")


def _answers(line: StationClient) -> bool:
    try:
        line.call("/api/status")
    except OSError:
        return False
    return True


def _map50(model: Path, samples: Sequence[Sample]) -> float:
    results = inspect_samples(Inspector(ModelFolder.open(model), int8=False), samples)
    return round(summarise([outcome_of(*pair) for pair in results], {})["map50"], 4)
