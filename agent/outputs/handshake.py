"""The handshake with the line's PLC, whatever protocol carries it.

Every signal rests at "reject". Only a pass, for the board that the PLC asked about and only for a
short while, says anything else, so a dead or late station rejects.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from agent.capture.source import NO_TICKET, Order
from agent.inspection.board import Board, worst_first

VERDICT_CODES = {"pass": 1, "fail": 2, "error": 3, "skipped": 3}
"""A panel whose every board is crossed out has not been inspected."""
WAITING = 4
_LARGEST = 65535  # every signal fits a 16-bit register
_READY_SECONDS = 5.0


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
        """Of the panel's boards that have one of these verdicts."""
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
        self.request_picture: Callable[[str, int], object] | None = None
        """Called with the serial and the ticket. None where boards are not inspected on request."""
        self.trigger = trigger
        """The number that the PLC wrote last."""
        self.order = Order()
        """What the PLC wrote last about the next board. It stands until it is written again."""
        self.on_product: Callable[[str], None] = lambda _: None
        """Told when the PLC names another product, which may be well ahead of its trigger."""
        self.shadow = shadow
        self._remember = remember
        self._lock = threading.Lock()
        self._answer = _Answer()
        self._result_id = self._heartbeat = self._alarms = 0
        self._ticket = self._unanswered = self._overtaken = 0
        self._ready_until = 0.0

    def write_order(self, order: Order) -> None:
        """Take what the PLC says of the next board. Call this before `write_trigger`."""
        before, self.order = self.order, order
        if order.product not in ("", before.product):
            self.on_product(order.product)

    def write_trigger(self, number: int, serial: str) -> None:
        """Take the PLC's write. A number other than 0 and the last one asks for an inspection."""
        with self._lock:
            is_request = number not in (0, self.trigger)
            if is_request and self.request_picture is None:
                raise TriggerRefused
            if number != self.trigger:
                self._remember(number)
            self.trigger = number
            if is_request:
                self._ticket += 1
                self._unanswered, self._answer = number, _Answer()
            ticket = self._ticket
        if is_request and self.request_picture:
            self.request_picture(serial, ticket)

    def board_arrived(self) -> int:
        """The ticket for a picture that the PLC did not ask for. The last answer is withdrawn."""
        with self._lock:
            if self._unanswered:
                return NO_TICKET
            self._ticket += 1
            self._answer = _Answer()
            return self._ticket

    def open_ticket(self) -> int:
        """That of the board in the station, for a further view of it, until it has its verdict."""
        with self._lock:
            return self._ticket if self._answer.verdict in (0, WAITING) else NO_TICKET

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
        """Called by the inspection loop alone, so that the heartbeat stops when it does."""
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
