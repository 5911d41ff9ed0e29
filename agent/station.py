"""The station: takes boards from its source, and gives each verdict to the store and the line."""

import logging
import random
import sqlite3
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

from agent.capture.camera import CameraSource
from agent.capture.folder import FolderSource
from agent.capture.source import Capture, Source
from agent.config import AgentConfig
from agent.error_boundary import ErrorBoundary
from agent.inspection.board import Board
from agent.inspection.collecting import Collector
from agent.inspection.examine import examine
from agent.inspection.loop import InspectionLoop
from agent.inspection.products import ProductCatalogue
from agent.inspection.recorder import Recorder
from agent.inspection.teacher import Teacher
from agent.labelling import rules
from agent.monitoring.alarms import Alarms
from agent.monitoring.events import Events
from agent.monitoring.metrics import Metrics
from agent.monitoring.trends import Findings, Trends
from agent.outputs.modbus import ModbusOutput
from agent.outputs.mqtt import MqttOutput
from agent.store import Store
from agent.store.cleanup import free_mb
from agent.store.labels import Label, Labelled
from agent.store.outbox import Message
from agent.store.retention_clock import RetentionClock
from models.folder import ModelFolder
from models.inference.runtimes import usable_cores
from models.inspector import LARGE_FAULT, UNKNOWN, Inspector
from service.memory import release_freed_memory

log = logging.getLogger(__name__)

_MAX_THREADS = 8


def inspection_threads(config: AgentConfig) -> int:
    """Leaving training its own cores keeps the time to a verdict the same while it runs."""
    spare = usable_cores() - (config.learning.threads if config.learning.enabled else 0)
    return config.inspection.threads or min(max(spare, 1), _MAX_THREADS)


def _trains(board: Labelled, classes: Sequence[str]) -> bool:
    """Whether the detector may be trained and scored on a board.

    Damage that has no class would be taught as background, and a picture that could not be
    inspected cannot be aligned or scored either.
    """
    labels = board.sample.boxes.labels
    # An older model may have a class of this name. Without a reference, the label means that.
    unnamed = UNKNOWN in labels and (board.reference or UNKNOWN not in classes)
    return not (unnamed or LARGE_FAULT in labels or board.verdict == "error")


class Station:
    """Call `switch_model` once before `start`. Implements `agent.learning.port.Station`."""

    inspector: Inspector

    def __init__(self, config: AgentConfig, store: Store) -> None:
        self.config = config
        self.store = store
        self.events = Events()
        self.alarms = Alarms(on_change=self._announce_state)
        with store.database.checked():
            store.labels.reconcile_copies()
            self.catalogue = ProductCatalogue(store, config.inspection, inspection_threads(config))
            self.last_board = store.boards.latest()
            totals = store.quality.totals()
            self.ages = RetentionClock(store.database, config.storage)
            self._recorder = Recorder(store)
        self.teacher = Teacher(config, store, self.catalogue, lambda: self.inspector.folder)
        self.collector = Collector(config.source, store, self.catalogue, self.teacher)
        self.metrics = Metrics(self.status)
        self.loop = InspectionLoop(self._judge, self._between_boards)
        self.source = self._open_source()
        self.camera = self.source if isinstance(self.source, CameraSource) else None
        self._inspected = totals["passed"] + totals["failed"] + totals["errors"]
        self._trends: dict[str, Trends] = defaultdict(lambda: Trends(config.alarms))
        self._findings = Findings()
        self._reporting = ErrorBoundary("Reporting a verdict")
        self._mqtt = config.mqtt and MqttOutput(config.mqtt, config.name, store.outbox, self.state)
        on_trigger = self.camera.request if self.camera and self.camera.takes_requests else None
        self.modbus = config.modbus and ModbusOutput(config.modbus, config.shadow, on_trigger)
        self._running = ExitStack()

    def start(self) -> None:
        self.catalogue.preload(self.catalogue.active)
        self._running.callback(self._recorder.catch_up, last_chance=True)
        for part in (self._mqtt, self.modbus, self.loop, self.source, self.teacher):
            if part:
                part.start()
                self._running.callback(part.stop)

    def stop(self) -> None:
        self._running.close()

    @property
    def classes(self) -> list[str]:
        return list(self.inspector.folder.manifest.classes)

    def state(self) -> dict[str, Any]:
        """What changes seldom, and needs no database."""
        return {
            "name": self.config.name,
            "model": self.inspector.folder.manifest.id,
            "product": self.catalogue.active,
            "shadow": self.config.shadow,
            "alarms": [asdict(alarm) for alarm in self.alarms.active()],
        }

    def status(self) -> dict[str, Any]:
        midnight = time.mktime((*time.localtime()[:3], 0, 0, 0, 0, 0, -1))
        counts: dict[str, Any]
        try:
            counts = {
                "today": self.store.quality.totals(midnight),
                "alerts": self.store.alerts.count(),
                "waiting": self.store.queue.count(),
                "labelled": self.store.labels.count(),
            }
        except sqlite3.Error:  # alarms must reach the page all the more
            counts = dict.fromkeys(("today", "alerts", "waiting", "labelled"))
        return {
            **self.state(),
            **counts,
            "boards_inspected": self._inspected,
            "backlog": self.loop.backlog,
            "live": self.camera and self.camera.live_frame() is not None,
        }

    def check(self) -> None:
        """Raise and clear the station's own alarms. Called a few times a second."""
        source = self.source.problem()
        findings = self._findings
        self.alarms.set("source", source)
        self.alarms.set("errors", None if source else findings.errors)
        self.alarms.set("repeat", findings.repeat)
        self.alarms.set("yield", findings.falling_yield)
        self.alarms.set("disk", self._recorder.problem() or self._disk_problem())
        if self._mqtt:
            self.alarms.set("plant broker", self._mqtt.problem())
            self.alarms.set("plant certificate", self._mqtt.certificate_problem)
        self.alarms.set("teaching", self.teacher.problem())
        self.alarms.set("inspection", self.loop.problem())
        steps = (self.loop.judging, self.loop.upkeep, self._reporting)
        self.alarms.set("software", next(filter(None, (step.problem for step in steps)), None))

    def switch_product(self, name: str) -> None:
        self.catalogue.activate(name)
        self._trends.clear()
        self._findings = Findings()
        self._announce_state()

    def save_label(self, board: Board, label: Label, base_revision: int) -> Label:
        inspected = board.verdict != "imported"
        message = self._mqtt.decision(board, label) if self._mqtt and inspected else None
        was_good = self.store.good_boards.includes(board.image_hash)
        label = self.store.labels.save(board, label, base_revision, message)
        if was_good:  # a label with a defect has just taken it out of the good boards
            self.teacher.wake()
        self.events.publish("alerts", {})
        if self._mqtt:
            self._mqtt.wake()
        return label

    def switch_model(self, folder: ModelFolder) -> None:
        threads = inspection_threads(self.config)
        inspector = Inspector(folder, threads=threads, runtime=self.config.inspection.runtime)
        inspector.warm_up()
        inspector.self_check()
        self.inspector = inspector  # the loop reads this once for each board
        self.teacher.wake()  # a reference knows one model's calls on the good boards
        release_freed_memory()  # or each of the first several models adds some megabytes
        log.info("Inspecting with model %s", folder.manifest.id)

    def labelled_boards(self) -> Sequence[Labelled]:
        classes = self.classes
        return [board for board in self.store.labels.labelled() if _trains(board, classes)]

    def label_revision(self) -> int:
        return self.store.labels.revision()

    def raise_alarm(self, name: str, message: str) -> None:
        self.alarms.set(name, message)

    def clear_alarm(self, name: str) -> None:
        self.alarms.set(name, None)

    def _open_source(self) -> Source:
        config = self.config.source
        if config.is_camera:
            return CameraSource(config, self.config.state_dir, self.loop.submit)
        if config.kind == "folder":
            return FolderSource(config, self.store, self.loop.submit, self._recorder.file_mark)
        return Source()

    def _judge(self, capture: Capture) -> Board:
        examined = examine(capture, self.inspector, self.catalogue, self.config)
        milliseconds = round(1000 * (time.monotonic() - capture.started), 1)
        board = self._queued(replace(examined.board, time=time.time(), milliseconds=milliseconds))
        message = self._mqtt.result(board) if self._mqtt else None
        board = self._recorder.record(replace(examined, board=board), capture.file, message)
        with self._reporting:  # the verdict is on record, and must not be given a second time
            self._report(board, capture, message)
        return board

    def _report(self, board: Board, capture: Capture, message: Message | None) -> None:
        if self.modbus and capture.on_line:
            self.modbus.signal(board, capture.plc_ticket)
        self.last_board = board
        self._inspected += 1
        self.events.publish("board", board.to_json())
        if self._mqtt and message:
            if board.id is None:
                self._mqtt.send_unstored(message)
            self._mqtt.wake()
        self.metrics.count(board)
        if capture.on_line:
            self._findings = self._trends[board.product].add(board)
        if board.verdict == "error":
            log.warning("Not inspected: %r: %r", board.serial or board.source, board.reason)

    def _queued(self, board: Board) -> Board:
        if board.verdict == "error":
            return board
        if board.verdict == "pass" and random.random() < self.config.labelling.sample_passes:
            return replace(board, sampled=True, priority=0.0)
        repeated = self._trends[board.product].explains(board)
        rank = rules.priority(board.defects, board.near_misses, board.thresholds, repeated)
        return replace(board, priority=rank)

    def _between_boards(self) -> None:
        if self.modbus:
            self.modbus.beat(self.source.problem() is None, len(self.alarms.active()))
        self._recorder.catch_up()

    def _disk_problem(self) -> str | None:
        try:
            free = free_mb(self.config.state_dir)
            self.store.database.path.stat()
        except OSError as error:
            return f"{error.filename} is gone. Verdicts go on, but they will not be kept."
        if free < self.config.storage.min_free_mb:
            return f"The disk has less than {self.config.storage.min_free_mb:,} MB free."
        return None

    def _announce_state(self) -> None:
        self.events.publish("state", self.state())
        if self._mqtt:
            self._mqtt.wake()
