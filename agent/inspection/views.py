"""Decides which pictures are views of one board. Where that is in doubt, the verdict is `error`.

A serial or a file name ties a picture to its board, in any order. Without one, or with one that an
earlier board had too, only the order is left, and two rules keep a slip from shifting it:

- A board begins with its product's first view, or with its trigger. So a stray view begins none.
- When a board ends without one of its views, that view is owed. The next picture of that view may
  be the late one, so it is set aside. If no second picture follows it, the first was not late after
  all, and nothing is owed any more.
"""

import itertools
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from agent.capture.source import NO_TICKET, Capture
from agent.inspection.board_identity import BoardIdentity
from agent.inspection.changeover import stated_view
from agent.inspection.view_result import ViewResult
from agent.inspection.view_set import ViewSet
from agent.store.products import Product

BOARDS_TO_CLEAR = 3
_MOST_SETS = 16
_FILES_TO_LEARN = 3
_SENT_AGAIN = "this picture is a copy of the one before it"
_MAY_BE_LATE = "this picture may be the late view of an earlier board"
_NO_BOARD = "no board was waiting for this view; without a new serial, {} must come first"
_UNKNOWN_VIEW = "nothing tells which view this is; name the view, give a serial or teach each view"


@dataclass(frozen=True)
class Joining:
    """What came of adding a picture."""

    own: ViewSet | None
    """The set that holds it now. None if it belongs to no board, for the reason in `fault`."""
    ended: list[ViewSet] = field(default_factory=list)
    """The sets that need their verdict now, whole or not."""
    fault: str = ""


@dataclass(frozen=True)
class _OwedView:
    """Names a set that ended without one of its views."""

    number: int
    identity: BoardIdentity = field(compare=False)


class ViewJoiner:
    """Holds the sets that wait for a view. For the inspection thread alone."""

    def __init__(self) -> None:
        self.problem: str | None = None
        """An alarm's text, from a slip until `BOARDS_TO_CLEAR` boards running have come whole."""
        self._open: list[ViewSet] = []
        self._ended: list[ViewSet] = []
        self._numbers = itertools.count()
        self._last_ticket = NO_TICKET
        """The newest that a picture from `[source]` had."""
        self._owed: dict[tuple[bool, str, str], deque[_OwedView]] = defaultdict(
            lambda: deque(maxlen=_MOST_SETS)
        )
        self._hashes: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_FILES_TO_LEARN))
        self._last_whole = BoardIdentity()
        self._incomplete: deque[BoardIdentity] = deque(maxlen=_MOST_SETS)
        self._whole_running = 0

    def find(
        self, capture: Capture, serial: str, product: str = "", view: str = ""
    ) -> ViewSet | None:
        """The open set that this picture would join, of any product unless one is named."""
        in_turn = None
        for one in reversed(self._open):
            if one.on_line != capture.trigger.on_line or product not in ("", one.views[0].name):
                continue
            identity = BoardIdentity.of(capture, serial, one.views)
            if self._is_tied(identity, one):
                return one
            if in_turn is None and self._is_in_turn(capture, identity, view, one):
                in_turn = one
        return in_turn

    def add(self, result: ViewResult, views: Sequence[Product]) -> Joining:
        """Give an inspected picture to its board, if that can be told."""
        capture, identity = result.capture, BoardIdentity.of(result.capture, result.serial, views)
        view = next(one for one in views if one.view == result.view)
        ticket = capture.trigger.ticket or NO_TICKET
        if not capture.source:
            # A ticket was skipped, and its picture may have been another board's.
            if ticket > self._last_ticket + 1:
                self._overtake(
                    [one for one in self._open if one.on_line and ticket not in one.tickets]
                )
            self._last_ticket = max(self._last_ticket, ticket)
        own = self.find(capture, result.serial, views[0].name, result.view)
        if own and result.view in own.results:  # the board is being taken again
            self._close(own)
            own = None
        if own is None and capture.source and ticket > self._last_ticket:
            # A further camera's picture has come before that of the board's first view.
            own = self._begin(views, capture)
            self._overtake([one for one in self._open_before(own) if not one.awaits("")])
        if self._is_sent_again(capture, view) and not self._is_unique(identity):
            if own:
                own.take_ticket(capture)
            return self._refuse(capture, _SENT_AGAIN)
        if self._may_be_late(capture, identity, view, own):
            if own:
                own.put_aside(result)
            return self._refuse(capture, _MAY_BE_LATE)
        if own is None:
            if fault := self._why_no_beginning(result, identity, views):
                return self._refuse(capture, fault)
            own = self._begin(views, capture)
        if not capture.source and (ticket or capture.in_doubt or not capture.trigger.on_line):
            self._overtake(self._open_before(own))
        if own.is_overtaken and not capture.trigger.was_requested:
            for newest in [one for one in self._open if one.ticket][-1:]:
                newest.take_ticket(capture)  # a late file is no new board in the station
        own.add(result, identity)
        if not own.missing:
            self._close(own)
        for oldest in self._open[:-_MOST_SETS]:
            self._close(oldest)
        return Joining(own, self._take_ended())

    def overdue(self, everything: bool = False) -> list[ViewSet]:
        """Close the sets whose time is up."""
        now = time.monotonic()
        for one in [one for one in self._open if everything or one.deadline < now]:
            self._close(one)
        return self._take_ended()

    def _is_used(self, identity: BoardIdentity) -> bool:
        """Whether an earlier board had it too. It may then be stale, or a late picture's."""
        return any(identity.matches(other) for other in (self._last_whole, *self._incomplete))

    def _is_unique(self, identity: BoardIdentity) -> bool:
        return bool(identity) and not self._is_used(identity)

    def _is_tied(self, identity: BoardIdentity, one: ViewSet) -> bool:
        return bool(identity.matches(one.identity)) and not self._is_used(identity)

    def _is_in_turn(
        self, capture: Capture, identity: BoardIdentity, view: str, one: ViewSet
    ) -> bool:
        """Whether the order of the pictures makes this one the set's, with nothing against it."""
        if identity.contradicts(one.identity):
            return False
        match = identity.matches(one.identity)
        if match is None and one.identity and self._is_used(identity):
            return False
        if capture.trigger.ticket in one.tickets:
            return True
        stated = stated_view(capture, one.views)
        if one.is_overtaken or (view or (stated and stated.view)) == one.views[0].view:
            return False
        if match:
            return True
        is_live = bool(capture.trigger.ticket and one.ticket) or not capture.trigger.on_line
        return is_live and not capture.source and one.awaits("")

    def _why_no_beginning(
        self, result: ViewResult, identity: BoardIdentity, views: Sequence[Product]
    ) -> str:
        """Why this picture cannot be a new board's first. Empty if it can."""
        if self._is_unique(identity):
            return ""
        if result.view != views[0].view:
            return _NO_BOARD.format(views[0].view)
        if stated_view(result.capture, views):
            return ""
        # Only the order of pictures says that this is the first view, and a lost picture shifts
        # that order. So it must also match the first view's golden board.
        is_located = any(one.board.verdict != "error" for one in result.boards)
        return "" if views[0].golden and is_located else _UNKNOWN_VIEW

    def _is_sent_again(self, capture: Capture, view: Product) -> bool:
        """Whether it is a copy of this view's last file, from a camera whose files all differ."""
        if not (capture.file and view.view_of):
            return False
        hashes = self._hashes[view.name]
        is_copy = len(set(hashes)) == _FILES_TO_LEARN and hashes[-1] == capture.file.hash
        hashes.append(capture.file.hash)
        return is_copy

    def _may_be_late(
        self, capture: Capture, identity: BoardIdentity, view: Product, own: ViewSet | None
    ) -> bool:
        """Whether the picture may be one that an earlier board went without."""
        owed = self._owed[capture.trigger.on_line, view.source, view.view]
        if capture.trigger.was_requested or (own and self._is_tied(identity, own)):
            # This view's pictures identify their boards, so a late one cannot be mistaken.
            owed.clear()
            return False
        for earlier in owed:
            is_earlier = own is None or earlier.number < own.number
            if is_earlier and not identity.contradicts(earlier.identity):
                owed.remove(earlier)
                return True
        if own and (its_own := _OwedView(own.number, own.identity)) in owed:
            owed.remove(its_own)
        return False

    def _begin(self, views: Sequence[Product], first: Capture) -> ViewSet:
        self._open.append(ViewSet(views, first, next(self._numbers)))
        return self._open[-1]

    def _open_before(self, own: ViewSet) -> list[ViewSet]:
        return [one for one in self._open if one.number < own.number and one.on_line == own.on_line]

    def _overtake(self, sets: list[ViewSet]) -> None:
        """End these sets' turn, as a later board has come."""
        for one in sets:
            self._note_owed(one)
            one.overtake()
            if one.awaits("") and not self._is_unique(one.identity):
                self._close(one)  # nothing could tie its other views to it any more

    def _note_owed(self, one: ViewSet) -> None:
        """For a set whose turn ends. That happens once: when it is overtaken, or else closed."""
        if one.is_overtaken:
            return
        for view in (view for view in one.missing if one.is_live and view is not one.views[0]):
            owed = self._owed[one.on_line, view.source, view.view]
            # A picture of this view came, and was set aside as perhaps late. Expecting yet another
            # late one would let one lost file fail every board after it.
            if any(result.view == view.view for result in one.set_aside):
                owed.clear()
            else:
                owed.append(_OwedView(one.number, one.identity))

    def _close(self, one: ViewSet) -> None:
        self._note_owed(one)
        self._open.remove(one)
        if not one.results:
            return
        self._ended.append(one)
        if not one.missing:
            self._last_whole = one.identity
        elif one.identity:
            self._incomplete.append(one.identity)
        if one.on_line:
            self._note(one.fault)

    def _refuse(self, capture: Capture, fault: str) -> Joining:
        if capture.trigger.on_line:
            self._note(fault)
        return Joining(None, self._take_ended(), fault)

    def _note(self, fault: str) -> None:
        self._whole_running = 0 if fault else self._whole_running + 1
        if fault:
            self.problem = f"The views of a board were out of step: {fault}."
        elif self._whole_running >= BOARDS_TO_CLEAR:
            self.problem = None

    def _take_ended(self) -> list[ViewSet]:
        ended, self._ended = self._ended, []
        return ended
