"""What comes of one picture: a verdict for each board in it."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent.board import Board
from agent.capture.source import Capture
from agent.products.panel_finder import Picture
from agent.store.images import encoded
from models.golden.frame_check import Conditions


@dataclass(frozen=True)
class InspectedBoard:
    """A verdict with what must be stored beside it."""

    board: Board
    picture: Picture | None = None
    """The image that the board's boxes refer to. Pixels are encoded once the PLC is answered."""
    golden_wh: tuple[int, int] | None = None
    good_conditions: Sequence[Conditions] = ()
    """Those of the good boards that it was compared with."""

    @property
    def held_bytes(self) -> int:
        """About how much memory the picture takes."""
        if callable(self.picture):
            return 3 * self.board.width * self.board.height
        return len(self.picture or b"")

    def picture_file(self) -> bytes | None:
        """The picture as it is stored."""
        return encoded(self.picture()) if callable(self.picture) else self.picture


@dataclass(frozen=True)
class ViewResult:
    """One view of one board, or of one panel."""

    capture: Capture
    boards: tuple[InspectedBoard, ...]
    """By position. Empty for a picture that its product has no use for."""
    serial: str = ""
    """The board's, or the panel's."""
    view: str = ""
    """Empty unless it must be joined with others."""
