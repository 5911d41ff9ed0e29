"""The way of a board, from its capture to the outputs. Read `Pipeline._process` first."""

import logging
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from agent.capture.source import Capture
from agent.config import AgentConfig
from agent.inspection.board import Board
from agent.inspection.live_model import LiveModel
from agent.inspection.loop import InspectionLoop
from agent.inspection.products import ProductRegistry
from agent.inspection.recorder import Recorder
from agent.inspection.verdict import inspect_capture
from agent.labelling import rules
from agent.monitoring.trends import TrendAlarms, Trends
from agent.outputs.handshake import Handshake
from agent.outputs.output import Outputs

log = logging.getLogger(__name__)


class Pipeline:
    """Gives each capture one verdict, and passes it to the store, the PLC and the outputs."""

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
        self._recorder = recorder
        self._outputs = outputs
        self._heartbeat = heartbeat
        self._trends: dict[str, Trends] = defaultdict(lambda: Trends(config.alarms))
        self.trend_alarms = TrendAlarms()
        self.loop = InspectionLoop(self._process, self._between_boards)

    def start(self) -> None:
        """Begin to take captures."""
        self._products.preload(self._products.active)
        self.loop.start()

    def stop(self) -> None:
        """Boards that are still waiting get a verdict and a record first."""
        self.loop.stop()
        self._recorder.catch_up(last_chance=True)

    def submit(self, capture: Capture) -> None:
        """Queue a capture, from any thread. `capture.result` gets its verdict."""
        self.loop.submit(capture)

    def switch_product(self, name: str) -> None:
        """Put another product on the line, from the next board."""
        self._products.activate(name)
        self._trends.clear()
        self.trend_alarms = TrendAlarms()
        self._outputs.state_changed()

    def _process(self, capture: Capture) -> Board:
        inspected = inspect_capture(capture, self._model.inspector, self._products, self._config)
        board = self._with_label_priority(inspected.board)
        message = self._outputs.outbox_message(board)
        board = self._recorder.record(replace(inspected, board=board), capture.file, message)
        self._handshake.answer(board, capture)
        self._outputs.publish(board)
        if capture.on_line:
            self.trend_alarms = self._trends[board.product].add(board)
        if board.verdict == "error":
            log.warning("Not inspected: %r: %r", board.serial or board.source, board.reason)
        return board

    def _with_label_priority(self, board: Board) -> Board:
        if board.verdict == "error":
            return board
        if board.verdict == "pass" and random.random() < self._config.labelling.sample_passes:
            return replace(board, sampled=True, priority=0.0)
        repeated = self._trends[board.product].explains(board)
        rank = rules.priority(board.defects, board.near_misses, board.thresholds, repeated)
        return replace(board, priority=rank)

    def _between_boards(self) -> None:
        self._heartbeat()
        self._recorder.catch_up()
