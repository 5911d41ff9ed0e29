"""What every source hands to the inspection loop."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from agent.inspection.board import Board
from agent.store.boards import FileMark
from boards.errors import DataError
from boards.images import Image


@dataclass(frozen=True, eq=False)
class Capture:
    """One board: a file's bytes, a camera's frame, or the reason why there is neither."""

    name: str
    data: bytes | None = None
    frame: Image | None = None
    error: str = ""
    serial: str = ""
    product: str = ""
    """Empty for the product that is on the line."""
    file: FileMark | None = None
    plc_ticket: int = 0
    """Which of the PLC's requests this answers; 0 if the PLC did not ask."""
    on_line: bool = True
    """False for a picture from elsewhere, whose verdict must not move the line's boards."""
    backlog: bool = False
    """The file was already there when the station started, or when its share came back."""
    superseded: bool = False
    """A later picture has already arrived, so this board may have left the station."""
    not_before: float = field(default_factory=time.monotonic)
    """On the monotonic clock, the earliest that the frame was exposed or the file appeared."""
    started: float = field(default_factory=time.monotonic)
    inspected: threading.Event = field(default_factory=threading.Event)
    """Set once the PLC has its answer. The next capture need not wait for the disk."""
    result: Future[Board] = field(default_factory=Future)
    """The verdict, once the store has been tried. It has no id if it must wait for the disk."""


Submit = Callable[[Capture], None]


class Source:
    """On its own, the source of a station that only takes uploads."""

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
