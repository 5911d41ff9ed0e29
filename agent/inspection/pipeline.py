"""The way of a board, from its capture to the outputs. Read `Pipeline._process` first."""

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from agent.board import Board, worst_first
from agent.capture.source import NO_TICKET, Capture
from agent.config import AgentConfig
from agent.inspection.changeover_log import ChangeoverLog
from agent.inspection.joined_verdict import joined
from agent.inspection.line_settings import LineSettings
from agent.inspection.loop import InspectionLoop
from agent.inspection.recorder import Recorder
from agent.inspection.recording_queue import RecordingQueue
from agent.inspection.usual_pictures import UsualPictures
from agent.inspection.verdict import CaptureInspector
from agent.inspection.view_result import ViewResult
from agent.inspection.view_set import ViewSet
from agent.inspection.views import ViewJoiner
from agent.labelling import rules
from agent.live_model import LiveModel
from agent.monitoring.drift import DriftWatch
from agent.monitoring.trends import LineTrends
from agent.outputs.handshake import Handshake
from agent.outputs.output import Outputs
from agent.products.registry import ProductRegistry
from agent.store.changes import THE_STATION
from agent.store.names import Names

log = logging.getLogger(__name__)


class Pipeline:
    """Gives each board one verdict, and passes it to the PLC, the store and the outputs."""

    def __init__(
        self,
        config: AgentConfig,
        model: LiveModel,
        products: ProductRegistry,
        names: Names,
        changeovers: ChangeoverLog,
        line: LineSettings,
        handshake: Handshake,
        recorder: Recorder,
        outputs: Outputs,
        heartbeat: Callable[[], None],
    ) -> None:
        self._config = config
        self._model = model
        self._products = products
        self._changeovers = changeovers
        self._line = line
        self._handshake = handshake
        self._heartbeat = heartbeat
        self.joiner = ViewJoiner()
        self.usual_pictures = UsualPictures(config.state_dir)
        self._inspector = CaptureInspector(
            config, products, names, self.joiner, self.usual_pictures
        )
        self.recording = RecordingQueue(recorder)
        self._outputs = outputs
        self.trends = LineTrends(config.alarms)
        self.drift = DriftWatch()
        self.loop = InspectionLoop(self._process, self._between_boards)

    def start(self) -> None:
        """Begin to take captures."""
        self._products.preload(self._products.active)
        self.usual_pictures.start()
        self.recording.start()
        self.loop.start()

    def stop(self) -> None:
        """Stop, once the boards that are still waiting have a verdict and a record."""
        self.loop.stop()
        for view_set in self.joiner.overdue(everything=True):
            self._conclude_set(view_set)
        self.recording.stop()
        self.usual_pictures.stop()

    def submit(self, capture: Capture) -> None:
        """Queue a capture, from any thread. `capture.progress.result` gets its verdict."""
        trigger = capture.trigger
        # A changeover must not reach a board that is already waiting.
        setup = trigger.setup or self._changeovers.at(trigger.time)
        if not trigger.on_line:
            trigger = replace(trigger, ticket=NO_TICKET)
        elif trigger.ticket is None and capture.source:
            trigger = replace(trigger, ticket=self._handshake.open_ticket())
        elif trigger.ticket is None:
            trigger = self._handshake.announce(trigger)
        context = setup.completed(trigger.context) if trigger.on_line else trigger.context
        self.loop.submit(replace(capture, trigger=replace(trigger, context=context, setup=setup)))

    def switch_product(self, name: str, author: str = THE_STATION) -> None:
        """Put another product on the line, from the next board."""
        self._products.activate(name, author)
        self._changeovers.note()
        self.trends = LineTrends(self._config.alarms)
        self.drift.change_over()
        self._outputs.state_changed()

    def _process(self, capture: Capture) -> None:
        """On the inspection thread, which never waits for the disk."""
        model, shadow = self._model, self._line.shadow
        result, views = self._inspector.inspect(capture, model.inspector, model.classifier, shadow)
        if not result.boards:
            return
        if not result.view:
            self._conclude([result], NO_TICKET if capture.source else capture.trigger.ticket)
            return
        joining = self.joiner.add(result, views)
        for view_set in joining.ended:
            self._conclude_set(view_set)
        if (own := joining.own) is None:
            # Unless the PLC asked for this picture, it would take the answer for another board's.
            is_asked = capture.trigger.was_requested and not capture.source
            self._conclude(
                [result], capture.trigger.ticket if is_asked else NO_TICKET, joining.fault
            )
        elif own.missing:
            capture.progress.held.set()
            if not (capture.source or capture.file) and self._needs_another_request(own):
                self._handshake.answer_waiting(own.ticket)
                capture.progress.resolve(replace(result.boards[0].board, verdict="waiting"))

    def _needs_another_request(self, view_set: ViewSet) -> bool:
        """Whether the next view comes only after this one's sender has had an answer."""
        return view_set.awaits("") or self._config.source.kind == "upload"

    def _between_boards(self) -> None:
        self._heartbeat()
        for view_set in self.joiner.overdue():
            self._conclude_set(view_set)

    def _conclude_set(self, view_set: ViewSet) -> None:
        results = [
            view_set.results[one.view] for one in view_set.views if one.view in view_set.results
        ]
        ticket = view_set.ticket
        if view_set.missing:
            # The PLC has given up on it. A late answer would make the result id jump, which the
            # PLC takes as a reason to reject the board that is now in the station.
            ticket = self._handshake.if_newest(ticket)
        self._conclude(results, ticket, view_set.fault)

    def _conclude(self, results: Sequence[ViewResult], ticket: int | None, fault: str = "") -> None:
        rows = [
            [replace(row, board=self._with_label_priority(row.board)) for row in views]
            for views in joined(results, fault)
        ]
        verdicts = [views[0].board for views in rows]
        messages = {board.uid: self._outputs.outbox_message(board) for board in verdicts}
        if results[0].capture.trigger.on_line:
            self.trends.add([row.board for views in rows for row in views])
        product = self._products.find(verdicts[0].product)
        self._handshake.answer(verdicts, ticket or NO_TICKET, product.number if product else None)
        if results[0].capture.trigger.on_line:
            self.drift.add([(row.board, row.good_conditions) for views in rows for row in views])
        # The worst goes last, so that it stays on the operator's screen.
        order = [board.uid for board in worst_first(verdicts)]
        rows.sort(key=lambda views: -order.index(views[0].board.uid))
        queue = [row for views in rows for row in reversed(views)]
        captures = {
            result.view: replace(result.capture, data=None, frame=None) for result in results
        }
        last_of_view = {row.board.view: row for row in queue}
        stored: list[Board] = []
        for row in queue:
            # A file is marked with its last record, so that a crash cannot lose its other boards.
            is_last = last_of_view[row.board.view] is row
            file = captures[row.board.view].file if is_last else None
            waiting = list(captures.values()) if row is queue[-1] else []
            report = partial(self._report, stored, captures[row.board.view], waiting)
            self.recording.put(row, file, messages.get(row.board.uid), then=report)

    def _report(
        self, stored: list[Board], own: Capture, captures: Sequence[Capture], board: Board
    ) -> None:
        """On the recording thread, once the store has been tried."""
        own.progress.records.append(board)
        if board.part_of:
            return
        stored.append(board)
        self._outputs.publish(board)
        if board.verdict == "error":
            log.warning("Not inspected: %r: %r", board.serial or board.source, board.reason)
        for capture in captures:
            if board.position:
                capture.progress.boards[:] = sorted(stored, key=lambda one: one.position or 0)
            capture.progress.resolve(board)

    def _with_label_priority(self, board: Board) -> Board:
        if board.verdict not in ("pass", "fail"):
            return board
        if board.verdict == "pass" and random.random() < self._config.labelling.sample_passes:
            return replace(board, sampled=True, priority=0.0)
        repeated, found = self.trends.explains(board), board.as_found()
        rank = rules.priority(found.defects, found.near_misses, board.thresholds, repeated)
        return replace(board, priority=rank)
