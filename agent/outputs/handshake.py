"""The handshake with the line's PLC, whatever protocol carries it.

Every signal rests at "reject". Only a pass, for the board that the PLC asked about and only for a
short while, says anything else, so a dead or late station rejects.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from agent.capture.source import NO_TICKET
from agent.inspection.board import Board

VERDICT_CODES = {"pass": 1, "fail": 2, "error": 3}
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


@dataclass(frozen=True)
class _Answer:
    trigger: int = 0
    accepted_at: float = float("-inf")
    verdict: int = 0
    defects: int = 0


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
        self._shadow = shadow
        self._remember = remember
        self._lock = threading.Lock()
        self._answer = _Answer()
        self._result_id = self._heartbeat = self._alarms = 0
        self._ticket = self._unanswered = self._overtaken = 0
        self._ready_until = 0.0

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

    def answer(self, board: Board, ticket: int) -> None:
        """Signal a verdict, unless the PLC could take it for another board's."""
        with self._lock:
            if ticket == NO_TICKET:
                return
            if ticket != self._ticket:
                # With no trigger number to go by, a jump in the count is all that tells the PLC
                # that two pictures were in the station at once.
                self._overtaken += self.request_picture is None
                return
            self._answer = _Answer(
                self._unanswered,
                float("-inf") if board.rejected else time.monotonic(),
                VERDICT_CODES[board.verdict],
                min(len(board.defects), _LARGEST),
            )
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
                shadow=self._shadow,
                alarms=self._alarms,
            )
