"""The way of a board, from its capture to the outputs. Read `Pipeline._process` first."""

import logging
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from agent.capture.picture_reader import PictureReader
from agent.capture.source import NO_TICKET, Capture
from agent.config import AgentConfig
from agent.inspection.board import Board
from agent.inspection.live_model import LiveModel
from agent.inspection.loop import InspectionLoop
from agent.inspection.products import ProductRegistry
from agent.inspection.recorder import Recorder
from agent.inspection.recording_queue import RecordingQueue
from agent.inspection.verdict import inspect_capture
from agent.labelling import rules
from agent.monitoring.trends import TrendAlarms, Trends
from agent.outputs.handshake import Handshake
from agent.outputs.output import Outputs

log = logging.getLogger(__name__)


class Pipeline:
    """Gives each capture one verdict, and passes it to the PLC, the store and the outputs."""

    def __init__(
        self,
        config: AgentConfig,
        model: LiveModel,
        products: ProductRegistry,
        handshake: Handshake,
        recorder: Recorder,
        outputs: Outputs,
        heartbeat: Callable[[], None],
    ) -> None:
        self._config = config
        self._model = model
        self._products = products
        self._handshake = handshake
        self._reader = PictureReader(config.source)
        self.recording = RecordingQueue(recorder)
        self._outputs = outputs
        self._trends: dict[str, Trends] = defaultdict(lambda: Trends(config.alarms))
        self.trend_alarms = TrendAlarms()
        self.loop = InspectionLoop(self._process, heartbeat)

    def start(self) -> None:
        """Begin to take captures."""
        self._products.preload(self._products.active)
        self.recording.start()
        self.loop.start()

    def stop(self) -> None:
        """Boards that are still waiting get a verdict and a record first."""
        self.loop.stop()
        self.recording.stop()

    def submit(self, capture: Capture) -> None:
        """Queue a capture, from any thread. `capture.result` gets its verdict."""
        ticket = capture.plc_ticket
        if ticket is None:
            ticket = self._handshake.board_arrived() if capture.on_line else NO_TICKET
        # A changeover must not reach a board that is already waiting.
        product = capture.product or self._products.active
        self.loop.submit(replace(capture, plc_ticket=ticket, product=product))

    def switch_product(self, name: str) -> None:
        """Put another product on the line, from the next board."""
        self._products.activate(name)
        self._trends.clear()
        self.trend_alarms = TrendAlarms()
        self._outputs.state_changed()

    def _process(self, capture: Capture) -> None:
        """On the inspection thread, which never waits for the disk."""
        inspected = inspect_capture(
            capture, self._reader, self._model.inspector, self._products, self._config
        )
        board = self._with_label_priority(inspected.board)
        message = self._outputs.outbox_message(board)
        if capture.on_line:
            self.trend_alarms = self._trends[board.product].add(board)
        self._handshake.answer(board, capture.plc_ticket or NO_TICKET)
        report = partial(self._report, replace(capture, data=None, frame=None))
        self.recording.put(replace(inspected, board=board), capture.file, message, then=report)

    def _report(self, capture: Capture, board: Board) -> None:
        """On the recording thread, once the store has been tried."""
        self._outputs.publish(board)
        if board.verdict == "error":
            log.warning("Not inspected: %r: %r", board.serial or board.source, board.reason)
        capture.resolve(board)

    def _with_label_priority(self, board: Board) -> Board:
        if board.verdict == "error":
            return board
        if board.verdict == "pass" and random.random() < self._config.labelling.sample_passes:
            return replace(board, sampled=True, priority=0.0)
        repeated = self._trends[board.product].explains(board)
        rank = rules.priority(board.defects, board.near_misses, board.thresholds, repeated)
        return replace(board, priority=rank)
