"""The views that have come so far of one board or panel."""

import time
from collections.abc import Sequence

from agent.capture.source import NO_TICKET, Capture
from agent.inspection.board_identity import BoardIdentity
from agent.inspection.view_result import ViewResult
from agent.store.products import Product

DEFAULT_VIEW_SECONDS = 30.0


class ViewSet:
    """One board's pictures. `number` counts the sets, in the order in which they were opened."""

    def __init__(self, views: Sequence[Product], first: Capture, number: int) -> None:
        self.views, self.number, self.on_line = views, number, first.trigger.on_line
        self.deadline = time.monotonic() + (views[0].view_seconds or DEFAULT_VIEW_SECONDS)
        self.results: dict[str, ViewResult] = {}
        self.set_aside: list[ViewResult] = []
        """Pictures that came in this board's turn, but may be an earlier board's."""
        self.identity = BoardIdentity()
        self.tickets = {first.trigger.ticket} - {NO_TICKET}
        """A further source's picture with one of these came while this board was the newest."""
        self.is_overtaken = False
        self._ticket = NO_TICKET

    @property
    def missing(self) -> list[Product]:
        return [view for view in self.views if view.view not in self.results]

    @property
    def is_live(self) -> bool:
        """Whether its pictures were seen to arrive, so that their order means something."""
        return bool(self.tickets) or not self.on_line

    @property
    def ticket(self) -> int:
        """The one to answer the PLC with."""
        in_doubt = any(result.capture.in_doubt for result in self.results.values())
        return NO_TICKET if in_doubt else self._ticket

    @property
    def fault(self) -> str:
        """Why the verdict must be `error`, whatever the views show. Empty if nothing is wrong."""
        if missing := " and ".join(view.view for view in self.missing):
            return f"no picture came in time for the view {missing}"
        # A picture that was set aside may be this board's after all, so a pass needs both.
        for other in self.set_aside:
            if _passes(self.results[other.view]) and not _passes(other):
                return f"two pictures came for the view {other.view}, and only one of them passed"
        return ""

    def awaits(self, source: str) -> bool:
        """Whether a view from this source is still missing."""
        return any(view.source == source for view in self.missing)

    def overtake(self) -> None:
        """Note that a later board has come. The PLC would take this one's answer for that one's."""
        self.is_overtaken, self._ticket = True, NO_TICKET

    def add(self, result: ViewResult, identity: BoardIdentity) -> None:
        """Take a picture as this board's."""
        self.results[result.view] = result
        self.identity |= identity
        self.take_ticket(result.capture)

    def put_aside(self, result: ViewResult) -> None:
        """Note a picture that is not taken as this board's, though it may be."""
        self.set_aside.append(result)
        self.take_ticket(result.capture)

    def take_ticket(self, capture: Capture) -> None:
        """Answer with the ticket of a picture from `[source]` that came in this board's turn."""
        if capture.source or not capture.trigger.ticket:
            return
        self.tickets.add(capture.trigger.ticket)
        # A late file has the newest ticket, though another board is in the station by then.
        if capture.trigger.was_requested or not self.is_overtaken:
            self._ticket = max(self._ticket, capture.trigger.ticket)


def _passes(result: ViewResult) -> bool:
    return all(one.board.verdict in ("pass", "skipped") for one in result.boards)
