"""Joins the views of a board into one verdict. A view that is missing or late makes it `error`."""

import time
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agent.capture.source import NO_TICKET, Capture
from agent.inspection.board import SKIPPED
from agent.inspection.shot import InspectedBoard, Shot
from agent.store.products import Product

DEFAULT_VIEW_SECONDS = 30.0
_MOST_OPEN = 16
_GRAVITY = {"pass": 0, "fail": 1, "error": 2, "skipped": 3}
"""Among a board's views. It is crossed out on one side only, and the others then do not count."""


@dataclass(eq=False)
class ViewSet:
    """The pictures so far of one board or panel."""

    views: Sequence[Product]
    deadline: float
    shots: dict[str, Shot] = field(default_factory=dict)
    saw_a_late_picture: bool = False

    @property
    def serial(self) -> str:
        return next((shot.serial for shot in self.shots.values() if shot.serial), "")

    @property
    def missing(self) -> list[Product]:
        return [view for view in self.views if view.view not in self.shots]

    @property
    def ticket(self) -> int:
        """The one to answer the PLC with: that of the newest picture from `[source]`."""
        captures = [shot.capture for shot in self.shots.values()]
        tickets = [one.plc_ticket for one in captures if one.plc_ticket and not one.source]
        return (
            NO_TICKET if any(one.in_doubt for one in captures) else max(tickets, default=NO_TICKET)
        )

    def awaits(self, source: str) -> bool:
        return any(view.source == source for view in self.missing)

    def takes(self, capture: Capture, serial: str) -> bool:
        """By serial where both have one; else by trigger; else a source's views go in turn."""
        others = [shot.capture for shot in self.shots.values()]
        if capture.on_line != others[0].on_line:
            return False
        if serial and self.serial:
            return serial == self.serial
        if capture.plc_ticket and any(one.plc_ticket == capture.plc_ticket for one in others):
            return True
        if capture.source:
            return False
        # A file that was not seen to arrive may be of any board.
        is_live = bool(capture.plc_ticket and self.ticket) or not capture.on_line
        return is_live and self.awaits("")


class ViewJoiner:
    """Holds the sets that wait for a view. For the inspection thread alone."""

    def __init__(self) -> None:
        self._open: list[ViewSet] = []
        self._late_until: dict[str, float] = {}
        """By source: until then, its next picture is taken for one that was given up on."""

    def find(self, capture: Capture, serial: str, product: str = "") -> ViewSet | None:
        """The open set that this picture would join, of any product unless one is named."""
        fitting = (one for one in reversed(self._open) if product in ("", one.views[0].name))
        return next((one for one in fitting if one.takes(capture, serial)), None)

    def add(self, shot: Shot, views: Sequence[Product]) -> tuple[ViewSet | None, list[ViewSet]]:
        """The set that now holds the shot, and those that have ended, whole or not.

        The set is None for a picture that may be of an earlier board.
        """
        own, ended = self.find(shot.capture, shot.serial, views[0].name), []
        if self._may_be_late(shot, own):
            overtaken = [
                one for one in self._open if one is not own and one.awaits(shot.capture.source)
            ]
            if own:
                own.saw_a_late_picture = True
            return None, self._close(overtaken)
        if own and shot.view in own.shots:  # the board is being taken again from the start
            ended, own = [own], None
        if own is None:
            seconds = views[0].view_seconds or DEFAULT_VIEW_SECONDS
            self._open.append(own := ViewSet(views, time.monotonic() + seconds))
        own.shots[shot.view] = shot
        ended += [] if own.missing else [own]
        ended += [one for one in self._open[:-_MOST_OPEN] if one not in ended]
        return own, self._close(ended)

    def _may_be_late(self, shot: Shot, own: ViewSet | None) -> bool:
        """Only its time ties a picture with no serial to its board, unless its camera was fired."""
        capture = shot.capture
        if not capture.source or capture.was_requested or (shot.serial and (not own or own.serial)):
            return False
        was_given_up = self._late_until.pop(capture.source, 0) > time.monotonic()
        rivals = (one for one in self._open if one is not own and one.awaits(capture.source))
        return not (own or capture.plc_ticket) or was_given_up or any(rivals)

    def overdue(self, everything: bool = False) -> list[ViewSet]:
        """Close the sets whose time is up."""
        now = time.monotonic()
        late = [one for one in self._open if everything or one.deadline < now]
        # A set that saw a late picture must not pass the doubt on, or one lost file would fail
        # every board after it.
        for one in (one for one in late if not one.saw_a_late_picture):
            until = now + (one.views[0].view_seconds or DEFAULT_VIEW_SECONDS)
            self._late_until |= {view.source: until for view in one.missing}
        return self._close(late)

    def _close(self, sets: list[ViewSet]) -> list[ViewSet]:
        self._open = [one for one in self._open if one not in sets]
        return sets


def joined(shots: Sequence[Shot], fault: str = "") -> list[list[InspectedBoard]]:
    """For each position, the row with its verdict and then those of its other views.

    With a `fault`, every verdict is `error` for that reason.
    """
    if len({len(shot.boards) for shot in shots}) > 1:
        fault = "its views are laid out with different numbers of boards"
    panel = next((shot.serial for shot in shots if shot.serial), "")
    count = max(len(shot.boards) for shot in shots)
    boards = [
        _one_board([shot.boards[index] for shot in shots if index < len(shot.boards)], fault)
        for index in range(count)
    ]
    repeated = Counter(rows[0].board.serial for rows in boards)
    started = max(shot.capture.started for shot in shots)
    common = {"time": time.time(), "milliseconds": round(1000 * (time.monotonic() - started), 1)}
    panel_uid = uuid.uuid4().hex
    for rows in boards:
        first = rows[0].board
        shared = common | {"serial": first.serial}
        if first.position:
            stand_in = panel and f"{panel}-{first.position}"
            shared |= {"panel": panel, "panel_uid": panel_uid, "serial": first.serial or stand_in}
        rows[:] = [_changed(row, **shared) for row in rows]
        if first.serial and repeated[first.serial] > 1 and first.verdict != "skipped":
            reason = f"{repeated[first.serial]} boards of this panel carry the code {first.serial}"
            rows[0] = _changed(rows[0], verdict="error", reason=reason)
    return boards


def _one_board(views: Sequence[InspectedBoard], fault: str) -> list[InspectedBoard]:
    worst, *others = sorted(views, key=lambda view: -_GRAVITY[view.board.verdict])
    serials = list(dict.fromkeys(view.board.serial for view in views if view.board.serial))
    if len(serials) > 1:
        fault = f"its views show different serials: {' and '.join(serials)}"
    if worst.board.verdict == "skipped":
        others = [_changed(view, **SKIPPED, reason=worst.board.reason) for view in others]
    elif fault and worst.board.verdict != "error":
        worst = _changed(worst, verdict="error", reason=fault)
    described = [view.board.as_view() for view in others]
    first = _changed(worst, serial=serials[0] if serials else "", other_views=described)
    return [first, *(_changed(view, part_of=first.board.uid) for view in others)]


def _changed(inspected: InspectedBoard, **fields: Any) -> InspectedBoard:
    return replace(inspected, board=replace(inspected.board, **fields))
