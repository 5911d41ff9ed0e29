"""Puts the station, its learning and its pages together, and keeps them running."""

import gc
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from agent.config import AgentConfig
from agent.error_boundary import ErrorBoundary
from agent.learning.service import Learning
from agent.station import Station, build_station
from agent.store.cleanup import clean_up
from agent.store.opening import open_store
from agent.web.app import station_app
from models.backbone.weights import FOLDER_VARIABLE
from models.folder import STARTER
from service.lifecycle import lock_state_dir
from service.notify import Notifier
from service.server import WebServer

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.25
_CLEAN_SECONDS = 30
_RESERVE_BYTES = 1_000_000


@dataclass(frozen=True)
class Agent:
    """A running station, its learning, and the address of its pages."""

    station: Station
    learning: Learning
    url: str


class _Part(Protocol):
    """A part of the station that runs a thread of its own."""

    def start(self) -> None: ...

    def stop(self) -> None: ...


def run(config: AgentConfig, stop: threading.Event) -> None:
    """Run as a service until `stop` is set, reporting readiness and health to systemd."""
    notifier = Notifier()
    with running_agent(config) as agent:
        log.info("Station %s is ready at %s", config.name, agent.url)
        notifier.ready(f"Inspecting; pages at {agent.url}")
        while not stop.wait(0.5):
            if not agent.station.pipeline.loop.running:
                raise SystemExit("The inspection loop has ended; its error is logged above.")
            if agent.station.pipeline.loop.problem() is None:
                notifier.alive()
        notifier.stopping()
    log.info("Stopped")


@contextmanager
def running_agent(config: AgentConfig) -> Iterator[Agent]:
    """Start a whole station in this process, and stop it on leaving."""
    with ExitStack() as stack:
        stack.enter_context(lock_state_dir(config.state_dir))
        # Opening a database takes a little room, so some is held back for a start on a full disk.
        reserve = config.state_dir / "reserve"
        reserve.unlink(missing_ok=True)
        store = stack.enter_context(closing(open_store(config.state_dir)))
        station = build_station(config, store)
        if backbone := config.inspection.backbone:
            stack.enter_context(_children_train_with(backbone))
        first_model = config.model or STARTER
        learning = Learning(
            config.learning, config.name, config.state_dir, station.learning_port, first_model
        )
        server = WebServer(station_app(station, learning), config.web)
        station.learning_port.switch_model(learning.live_model())
        with suppress(OSError):
            reserve.write_bytes(os.urandom(_RESERVE_BYTES))

        # Otherwise each full collection walks every imported module, and some board waits for it.
        gc.freeze()
        stack.callback(gc.unfreeze)

        # They stop in reverse: no new work arrives while the last boards get their verdicts.
        parts: list[_Part] = [
            station.last_trigger,
            station.changeovers,
            *station.outputs,
            station.pipeline,
            station.source,
            station.teacher,
            station.prover,
            station.false_calls,
        ]
        for part in parts:
            part.start()
            stack.callback(part.stop)
        station.naming.start_for(learning)
        stack.callback(station.naming.stop)
        stack.callback(server.stop)
        server.start()
        stack.callback(station.events.close)
        learning.start()
        stack.callback(learning.stop)
        stopping = threading.Event()
        for task in (_check_health, _clean_up_store):
            thread = threading.Thread(target=task, args=(station, stopping), daemon=True)
            thread.start()
            stack.callback(thread.join, 1)
        stack.callback(stopping.set)
        yield Agent(station, learning, server.url)


@contextmanager
def _children_train_with(backbone: Path) -> Iterator[None]:
    before = os.environ.get(FOLDER_VARIABLE)
    os.environ[FOLDER_VARIABLE] = str(backbone)
    try:
        yield
    finally:
        del os.environ[FOLDER_VARIABLE]
        os.environ.update({FOLDER_VARIABLE: before} if before else {})


def _check_health(station: Station, stopping: threading.Event) -> None:
    checking = ErrorBoundary("Checking for alarms")
    while not stopping.wait(_CHECK_SECONDS):
        with checking:
            station.checks.run()
        station.alarms.set("checks", checking.problem)
        station.screen.state_changed()  # a page that hears nothing shows the link as lost


def _clean_up_store(station: Station, stopping: threading.Event) -> None:
    pause = 1.0
    while not stopping.wait(pause):
        try:
            station.retention_clock.note()
            more = clean_up(
                station.store,
                station.config.storage,
                time.time(),
                station.retention_clock.last_older_than,
            )
        except (OSError, sqlite3.Error) as error:
            log.warning("Clean-up failed: %s", error)
            more = False
        pause = 0.1 if more else _CLEAN_SECONDS
