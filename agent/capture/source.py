"""What every source hands to the inspection loop."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from time import monotonic

from agent.board import Board
from agent.store.boards import FileMark
from boards.errors import DataError
from boards.images import Image

NO_TICKET = 0


@dataclass(frozen=True)
class TriggerContext:
    """What the PLC or a caller says about a board, beside its serial. Each part may be empty."""

    product: str = ""
    """A product's name or number."""
    view: str = ""
    """A view's name, or its number from 1."""
    lot: str = ""
    skipped: frozenset[int] = frozenset()
    """The panel's positions that are known to be crossed out."""

    def over(self, other: "TriggerContext") -> "TriggerContext":
        """This context, with the other's parts where its own are empty."""
        return replace(other, **{name: part for name, part in vars(self).items() if part})


@dataclass(frozen=True)
class LineSetup:
    """The product and lot of every board until the next changeover. The PLC's take precedence."""

    product: str = ""
    """The one that a person put on the line."""
    lot: str = ""
    plc_product: str = ""
    plc_lot: str = ""

    def completed(self, context: TriggerContext) -> TriggerContext:
        """The context, with this product and lot where it names none."""
        return context.over(TriggerContext(self.plc_product, lot=self.plc_lot or self.lot))


@dataclass(frozen=True)
class Trigger:
    """Why a picture was taken, and what the line says about its board."""

    serial: str = ""
    context: TriggerContext = field(default_factory=TriggerContext)
    """Submitting completes it from `setup`."""
    setup: LineSetup | None = None
    """The line's setup when the picture came. If it is None, submitting looks it up by `time`."""
    ticket: int | None = None
    """The `Handshake`'s number for this board. If it is None, submitting takes one. `NO_TICKET`
    marks a picture that may not be of the board now in the station."""
    was_requested: bool = False
    """The camera was fired for this very ticket."""
    on_line: bool = True
    """False for a picture from elsewhere, whose verdict must not move the line's boards."""
    time: float = field(default_factory=monotonic)


@dataclass(frozen=True, eq=False)
class CaptureProgress:
    """How far a capture has come, for whoever submitted it to wait on."""

    inspected: threading.Event = field(default_factory=threading.Event)
    """Set once the PLC has its answer. The next capture need not wait for the disk."""
    held: threading.Event = field(default_factory=threading.Event)
    """Set if its verdict waits for another view, which must then not wait for `result`."""
    result: Future[Board] = field(default_factory=Future)
    """The verdict, once the store has been tried. It has no id if it must wait for the disk."""
    boards: list[Board] = field(default_factory=list)
    """By the time of `result`, each board of a panel. `result` is the worst of them."""
    records: list[Board] = field(default_factory=list)
    """By the time of `result`, the stored rows that hold this picture, or its panel's boards."""

    def resolve(self, outcome: Board | Exception) -> None:
        """Set `result`, unless it is set already or whoever waited for it has given up."""
        if self.result.done() or not self.result.set_running_or_notify_cancel():
            return
        if isinstance(outcome, Exception):
            self.result.set_exception(outcome)
        else:
            self.result.set_result(outcome)


@dataclass(frozen=True, eq=False)
class Capture:
    """One picture: a file's bytes, a camera's frame, or the reason why there is neither."""

    name: str
    data: bytes | None = None
    frame: Image | None = None
    error: str = ""
    source: str = ""
    """The table under `[sources]` that it came from; empty for `[source]`."""
    frame_id: int | None = None
    file: FileMark | None = None
    in_doubt: bool = False
    """Its writer may not have finished, so no pass that rests on it may reach the PLC."""
    trigger: Trigger = field(default_factory=Trigger)
    progress: CaptureProgress = field(default_factory=CaptureProgress)


Submit = Callable[[Capture], None]


class Source:
    """The base of all sources. It does nothing, which suits a station that only takes uploads."""

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def problem(self) -> str | None:
        """Why boards cannot arrive just now."""
        return None


def crop(image: Image, region: tuple[int, int, int, int] | None) -> Image:
    if region is None:
        return image
    left, top, width, height = region
    if left + width > image.shape[1] or top + height > image.shape[0]:
        raise DataError(
            f"source.region reaches outside the {image.shape[1]}x{image.shape[0]} picture"
        )
    return image[top : top + height, left : left + width]
