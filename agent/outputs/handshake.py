"""The handshake with the line's PLC, whatever protocol carries it.

Every signal rests at "reject". Only a pass, for the board that the PLC asked about and only for a
short while, says anything else, so a dead or late station rejects.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agent.board import Board, worst_first
from agent.capture.source import NO_TICKET, Trigger, TriggerContext

VERDICT_CODES = {"pass": 1, "fail": 2, "error": 3, "skipped": 3}
"""A panel whose every board is crossed out has not been inspected."""
WAITING = 4
_LARGEST = 65535  # every signal fits a 16-bit register
_READY_SECONDS = 5.0
_FOR_ONE_BOARD = ("serial", "view", "skipped")


@dataclass(frozen=True)
class Inputs:
    """What the PLC writes. The serial, the view and the skipped positions hold for one board."""

    trigger: int = 0
    product: str = ""
    lot: str = ""
    serial: str = ""
    view: str = ""
    skipped: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Signals:
    """What the PLC reads, all as of one moment. docs/line-integration.md defines each."""

    heartbeat: int
    ready: bool
    result_id: int
    answered_trigger: int
    accept: bool
    verdict: int
    defects: int
    shadow: bool
    alarms: int
    product: int
    boards: Sequence[Board]
    """Those that the verdict is of: one, or a panel's by position."""

    def positions(self, *verdicts: str) -> list[int]:
        """The positions of the panel's boards that have one of these verdicts."""
        return [one.position for one in self.boards if one.position and one.verdict in verdicts]


@dataclass(frozen=True)
class _Answer:
    trigger: int = 0
    accepted_at: float = float("-inf")
    verdict: int = 0
    defects: int = 0
    product: int = 0
    boards: Sequence[Board] = ()


class TriggerRefused(Exception):
    """This station does not inspect on request, so nothing would answer the trigger."""


class Handshake:
    """Matches boards with verdicts. Safe from any thread, and it never blocks.

    Each board gets a ticket when the PLC asks about it, or else when its picture arrives. Only the
    newest ticket is signalled. Tickets never repeat, as a PLC's trigger numbers may.
    """

    def __init__(
        self, shadow: bool, trigger: int = 0, remember: Callable[[int], None] = lambda _: None
    ) -> None:
        """`remember` is told each new trigger, so that `trigger` can be given after a restart."""
        self.request_picture: Callable[[Trigger], object] | None = None
        """Called for each trigger, where boards are taken on request."""
        self.inputs = Inputs(trigger)
        """As the PLC reads them back: what a board has taken is empty again."""
        self.on_changeover: Callable[[], None] = lambda: None
        """Told when the PLC names another product or lot, which may be well ahead of a trigger."""
        self.shadow = shadow
        self._remember = remember
        self._lock = threading.Lock()
        self._requested = Inputs()
        self._answer = _Answer()
        self._result_id = self._heartbeat = self._alarms = 0
        self._ticket = self._unanswered = self._overtaken = 0
        self._ready_until = 0.0

    def write(self, **written: Any) -> None:
        """Take the fields of `Inputs` that one request of the PLC wrote, and no others.

        A trigger other than 0 and the last one asks for an inspection. Where nothing would answer
        that, this raises `TriggerRefused` and takes nothing.
        """
        with self._lock:
            before = self.inputs
            is_request = written.get("trigger", 0) not in (0, before.trigger)
            if is_request and self.request_picture is None:
                raise TriggerRefused
            if not is_request and written.get("trigger") == self._requested.trigger != 0:
                # The PLC repeats its last request, which says nothing of the next board.
                for name in _FOR_ONE_BOARD:
                    if written.get(name) == getattr(self._requested, name):
                        written[name] = getattr(Inputs(), name)
            self.inputs = inputs = replace(before, **written)
            if inputs.trigger != before.trigger:
                self._remember(inputs.trigger)
            if is_request:
                self._requested = inputs
                self.inputs = Inputs(inputs.trigger, inputs.product, inputs.lot)
                self._ticket += 1
                self._unanswered, self._answer = inputs.trigger, _Answer()
            ticket = self._ticket
        if (inputs.product, inputs.lot) != (before.product, before.lot):
            self.on_changeover()
        if is_request and self.request_picture:
            context = TriggerContext(inputs.product, inputs.view, inputs.lot, inputs.skipped)
            self.request_picture(Trigger(inputs.serial, context, ticket=ticket))

    def announce(self, trigger: Trigger) -> Trigger:
        """Give a ticket, and the PLC's inputs for one board, to a trigger from elsewhere."""
        ticket = self.board_arrived()
        return replace(trigger, ticket=ticket, context=trigger.context.over(self.take_context()))

    def take_context(self) -> TriggerContext:
        """The view and the skipped positions, for the one board that has come with no trigger."""
        with self._lock:
            taken = self.inputs
            self.inputs = replace(taken, view="", skipped=frozenset())
            return TriggerContext(view=taken.view, skipped=taken.skipped)

    def board_arrived(self) -> int:
        """The ticket for a picture that the PLC did not ask for. The last answer is withdrawn."""
        with self._lock:
            if self._unanswered:
                return NO_TICKET
            self._ticket += 1
            self._answer = _Answer()
            return self._ticket

    def open_ticket(self) -> int:
        """The ticket of the board in the station until it has its verdict, for a further view."""
        with self._lock:
            return self._ticket if self._answer.verdict in (0, WAITING) else NO_TICKET

    def if_newest(self, ticket: int) -> int:
        """The ticket, or `NO_TICKET` once a later one is out."""
        return ticket if ticket == self._ticket else NO_TICKET

    def answer(self, boards: Sequence[Board], ticket: int, product: int | None = None) -> None:
        """Signal the verdict of a board or a panel, unless the PLC could take it for another's."""
        worst, defects = worst_first(boards)[0], sum(len(one.all_defects()) for one in boards)
        accepted_at = float("-inf") if worst.rejected else time.monotonic()
        code, count = VERDICT_CODES[worst.verdict], min(defects, _LARGEST)
        self._signal(_Answer(0, accepted_at, code, count, product or 0, boards), ticket)

    def answer_waiting(self, ticket: int) -> None:
        """Say that a view was taken, and that the verdict needs another trigger."""
        self._signal(_Answer(verdict=WAITING), ticket)

    def _signal(self, answer: _Answer, ticket: int) -> None:
        with self._lock:
            if ticket == NO_TICKET:
                return
            if ticket != self._ticket:
                # With no trigger number to go by, a jump in the count is all that tells the PLC
                # that two pictures were in the station at once.
                self._overtaken += self.request_picture is None
                return
            self._answer = replace(answer, trigger=self._unanswered or self._answer.trigger)
            self._result_id = (self._result_id + self._overtaken) % _LARGEST + 1
            self._unanswered = self._overtaken = 0

    def beat(self, ready: bool, alarms: int) -> None:
        """Advance the heartbeat. Only the inspection loop calls this, so both stop together."""
        self._heartbeat = (self._heartbeat + 1) % (_LARGEST + 1)
        self._ready_until = time.monotonic() + _READY_SECONDS if ready else 0.0
        self._alarms = alarms

    def signals(self, hold_seconds: float) -> Signals:
        """The signals now. `accept` drops `hold_seconds` after its verdict."""
        with self._lock:
            now, answer = time.monotonic(), self._answer
            return Signals(
                heartbeat=self._heartbeat,
                ready=now < self._ready_until,
                result_id=self._result_id,
                answered_trigger=answer.trigger,
                accept=now < answer.accepted_at + hold_seconds,
                verdict=answer.verdict,
                defects=answer.defects,
                shadow=self.shadow,
                alarms=self._alarms,
                product=answer.product,
                boards=answer.boards,
            )
