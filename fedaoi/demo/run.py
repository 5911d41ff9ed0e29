"""Starting the demo, telling what happens in it, and scoring the outcome."""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boards.boxes import Boxes
from boards.samples import Sample
from fedaoi.demo.client import ServiceClient
from fedaoi.demo.configs import agent_config, aggregator_config
from fedaoi.demo.line import Line
from fedaoi.demo.processes import Processes, free_ports
from fedaoi.demo.story import Story
from fedaoi.demo.supply import Supply
from fedaoi.demo.training import report_stations, settle, train
from fedaoi.demo.watch import Supervisor
from models.detector.scale import suggest_scale
from models.evaluation.metrics import summarise
from models.evaluation.samples import count_samples, inspect_samples, outcome_of
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector

log = logging.getLogger(__name__)

FAULT, MEASURED_SITES = "stain", 3
_RECALL, _MOST_LOSS = 0.8, 0.02
_SHOWN_BOARDS, _MEASURED_BOARDS = 10, 40
_FIRST_PAGE_PORT = 8090


@dataclass(frozen=True)
class DemoPlan:
    """What one run of the demo does."""

    folder: Path
    model: Path
    supply: Supply
    fault: str | None
    """The new fault of the story. With None, the story is left out."""
    rounds: int | None = None
    """How many rounds of training to run."""
    steps: int = 400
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


def run_demo(plan: DemoPlan, stop: threading.Event) -> dict[str, Any]:
    """Tell the story, train for `plan.rounds` or else until stopped, and return the summary."""
    with _services(plan, plan.steps, stop) as (lines, fleet, watch):
        before = [line.status()["model"] for line in lines]
        story = _begin(plan, lines, fleet, watch)
        figures = story and story.figures | story.recall(_SHOWN_BOARDS)
        log.info("The lines run on. A script labels most boards, and leaves some to you.")
        train(plan.rounds, lines, fleet, watch, is_asked=bool(story))
        last = _folder_of(plan, settle(lines, fleet, watch))
        statuses = [line.status() for line in lines]
        was_secure = all(one["secure"] for one in fleet.status()["rounds"])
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
            for line, model, status in zip(lines, before, statuses, strict=True)
        ],
        "teaching": story and story.teaching,
        "new_fault": figures,
    }


def measure_story(plan: DemoPlan, stop: threading.Event) -> dict[str, Any]:
    """Tell the story, and measure what the other lines have learnt and what that has cost.

    That is after the round of sums and with default gates, or else after `plan.rounds` of training.
    """
    with _services(plan, plan.steps if plan.rounds else None, stop) as (lines, fleet, watch):
        story = _begin(plan, lines, fleet, watch)
        assert story
        if plan.rounds:
            train(plan.rounds, lines, fleet, watch, is_asked=True)
        last = _folder_of(plan, settle(lines, fleet, watch))
        # A new detector has each product taught again.
        watch.until(lambda: all(line.reference() for line in lines), "teaching to end")
        shares, status = story.recall(_MEASURED_BOARDS), fleet.status()
    test = story.test_boards(_MEASURED_BOARDS)
    before, after = (
        count_samples(_inspector(model), test).average_precision() for model in (plan.model, last)
    )
    worst = max(before, key=lambda name: before[name] - after[name])
    loss = before[worst] - after[worst]
    log.info("Of the other classes, %s fares worst: %+.3f in AP50", worst, -loss)
    outcome = (status if plan.rounds else status["classifier"])["rounds"][0]["outcome"]
    return {
        **story.figures,
        "rounds": [{"outcome": outcome, **shares, "worst_loss": round(loss, 4)}],
        "met": min(shares["recall"].values()) >= _RECALL and loss <= _MOST_LOSS,
    }


@contextmanager
def _services(
    plan: DemoPlan, steps: int | None, stop: threading.Event
) -> Iterator[tuple[list[Line], ServiceClient, Supervisor]]:
    """Start the broker, the stations and the aggregator, and wait for them to answer."""
    folder, sites = plan.folder, plan.supply.sites
    fleet_port, *ports = free_ports(len(sites) + 1, _FIRST_PAGE_PORT)
    (broker_port,) = free_ports(1)
    fleet = ServiceClient("aggregator", fleet_port)
    lines = [Line(f"line-{n + 1}", ports[n], supply) for n, supply in enumerate(sites)]
    # The processes end first, which ends any script that still waits for one of them.
    with ThreadPoolExecutor(len(lines)) as threads, Processes(folder) as processes:
        processes.start("broker", "fedaoi.demo.broker", broker_port)
        for line in lines:
            own, golden = (broker_port, line.port), line.supply.golden
            config = agent_config(folder, line.name, plan.model, own, golden, plan.secure)
            processes.start(line.name, "fedaoi", "agent", "--config", config)
            log.info("Station %s: %s", line.name, line.url)
        own = broker_port, fleet_port
        config = aggregator_config(folder, plan.model, own, len(sites), steps, plan.secure)
        processes.start(fleet.name, "fedaoi", "aggregator", "--config", config)
        log.info("Fleet:          %s", fleet.url)
        if plan.secure:
            log.info("Secure aggregation: the aggregator and the broker see only the stations' sum")
        log.info("Ctrl-C stops all.")
        watch = Supervisor(processes, threads, stop)
        watch.until(lambda: all(one.answers() for one in (*lines, fleet)), "its services to start")
        report_stations(lines, watch)
        yield lines, fleet, watch


def _begin(
    plan: DemoPlan, lines: list[Line], fleet: ServiceClient, watch: Supervisor
) -> Story | None:
    """Give each line its first labelled boards, within the story if there is one."""
    story = Story(plan.fault, lines, fleet, watch) if plan.fault else None
    if story:
        story.teach()
    log.info("A script labels each line's first boards from their ground truth")
    watch.each(Line.run_first_boards, lines)
    report_stations(lines, watch)
    if story:
        story.meet()
        story.name()
    return story


def _folder_of(plan: DemoPlan, release: dict[str, Any]) -> Path:
    return plan.folder / "aggregator" / "releases" / str(release["sequence"])


def _inspector(model: Path) -> Inspector:
    return Inspector(ModelFolder.open(model), int8=False)


def _map50(model: Path, samples: Sequence[Sample]) -> float:
    results = inspect_samples(_inspector(model), samples)
    return round(summarise([outcome_of(*pair) for pair in results], {})["map50"], 4)
