"""Where the boards of a panel lie in its picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from boards.errors import DataError

Turn = Literal[0, 90, 180, 270]
"""Degrees clockwise, as seen in the picture."""

MAX_POSITIONS = 256
_LEAST_SIDE = 64
_SIZE_LEEWAY = 0.15
"""Boxes that were drawn by hand may differ by this share, and are then given the first's size."""
_OVERLAP = 0.02


@dataclass(frozen=True)
class Position:
    """One board's box, in whole pixels of the panel's picture."""

    xyxy: tuple[int, int, int, int]
    turn: Turn = 0

    @property
    def size_wh(self) -> tuple[int, int]:
        left, top, right, bottom = self.xyxy
        return right - left, bottom - top

    @property
    def upright_wh(self) -> tuple[int, int]:
        """The size once it is turned back."""
        width, height = self.size_wh
        return (height, width) if self.turn % 180 else (width, height)

    def holds(self, x: float, y: float) -> bool:
        left, top, right, bottom = self.xyxy
        return left <= x < right and top <= y < bottom

    @classmethod
    def around(cls, x: float, y: float, upright_wh: tuple[int, int], turn: Turn) -> "Position":
        """The box of a board whose centre is at this point."""
        width, height = upright_wh[::-1] if turn % 180 else upright_wh
        left, top = round(x - width / 2), round(y - height / 2)
        return cls((left, top, left + width, top + height), turn)

    def moved_into(self, size_wh: tuple[int, int]) -> "Position":
        """This position, shifted just enough to lie inside a picture of this size."""
        (left, top, *_), (width, height) = self.xyxy, self.size_wh
        left, top = max(0, min(left, size_wh[0] - width)), max(0, min(top, size_wh[1] - height))
        return Position((left, top, left + width, top + height), self.turn)


@dataclass(frozen=True)
class Panel:
    """A panel's layout. Its positions are numbered from 1, in this order."""

    picture: str
    """The stored picture that the layout was drawn on, which finds the panel in each frame."""
    size_wh: tuple[int, int]
    positions: tuple[Position, ...] = ()


def checked_positions(
    drawn: Sequence[tuple[Sequence[float], Turn]], size_wh: tuple[int, int]
) -> tuple[Position, ...]:
    """Boxes of one size from those drawn. Raises `DataError` for a layout that cannot work."""
    if len(drawn) > MAX_POSITIONS:
        raise DataError(f"a panel has at most {MAX_POSITIONS} boards, not {len(drawn)}")
    given = [Position((round(x), round(y), round(r), round(b)), t) for (x, y, r, b), t in drawn]
    positions = []
    for number, one in enumerate(given, 1):
        (left, top, right, bottom), usual = one.xyxy, given[0].upright_wh
        if min(left, top) < 0 or right > size_wh[0] or bottom > size_wh[1]:
            raise DataError("position {} leaves the {}x{} picture".format(number, *size_wh))
        if min(one.size_wh) < _LEAST_SIDE:
            raise DataError(f"position {number} is under {_LEAST_SIDE} pixels across")
        if any(abs(a / b - 1) > _SIZE_LEEWAY for a, b in zip(one.upright_wh, usual, strict=True)):
            sizes = "{}x{} upright, and position 1 is {}x{}".format(*one.upright_wh, *usual)
            raise DataError(f"position {number} is {sizes}; resize it, or correct its turn")
        sized = Position.around((left + right) / 2, (top + bottom) / 2, usual, one.turn)
        positions.append(sized.moved_into(size_wh))
    for (first, a), (second, b) in combinations(enumerate(given, 1), 2):
        shared = [min(a.xyxy[k + 2], b.xyxy[k + 2]) - max(a.xyxy[k], b.xyxy[k]) for k in (0, 1)]
        if min(shared) > _OVERLAP * min(a.size_wh):
            raise DataError(f"positions {first} and {second} overlap")
    return tuple(positions)
