"""Finds a panel in its frame, and so the place of each of its boards."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import cast

import numpy as np

from agent.capture.serials import Code
from agent.products import cross_outs
from agent.products.panel_layout import Panel, Position, Turn
from boards.errors import DataError
from boards.images import Image, size_of
from models.frame import Frame
from models.golden import AlignmentError
from models.golden.frame_check import USUAL_MATCH, find_board
from models.golden.geometry import corners_of, downsampled, halvings_to, nearest_affine
from models.golden.template import Template

_SEARCH_SIDE = 400
_MOST_SKEW_DEGREES = 8
_MOST_CUT_OFF = 0.05
_ANY_SIDE = 0, 90, 180, 270


Picture = bytes | Callable[[], Image]
"""What is stored of a board: its file, or a function that gives its pixels."""


@dataclass(frozen=True, eq=False)
class Cutout:
    """One board of a picture. A board that is on no panel is the whole picture."""

    frame: Frame
    picture: Picture
    position: int | None = None
    serial: str = ""
    """The first code that lies on this board of a panel."""
    is_crossed_out: Callable[[], bool] = lambda: False


class PanelFinder:
    """Finds a panel on a thumbnail. Each board is then placed exactly by its own reference."""

    def __init__(self, panel: Panel, picture: Frame, scale: float) -> None:
        """`scale` is the one that the boards are inspected at, so that a frame is decoded once."""
        self._panel, self._scale = panel, scale
        self._halvings = halvings_to(picture.at(scale).shape[1::-1], _SEARCH_SIDE)
        thumbnail = self._thumbnail(picture)
        self._template = Template(thumbnail, corners_of(size_of(thumbnail)))
        boards = (_upright(picture, position).at(scale) for position in panel.positions)
        self._usual_board = cross_outs.usual_of([cross_outs.thumbnail(one) for one in boards])
        """A thumbnail from the layout's good panel, to find an X by where nothing is taught."""

    def _thumbnail(self, frame: Frame) -> Image:
        return downsampled(frame.at(self._scale), self._halvings)

    def cut(
        self, frame: Frame, codes: Sequence[Code] = (), good_board: Image | None = None
    ) -> tuple[list[Cutout], list[Code]]:
        """Cut out each board, upright, and return them with the codes that lie on none of them.

        Raises `DataError` if the panel is not all there.
        """

        @cache
        def usual() -> Image:
            return self._usual_board if good_board is None else cross_outs.thumbnail(good_board)

        def is_crossed_out(board: Frame) -> bool:
            return cross_outs.is_crossed_out(cross_outs.thumbnail(board.at(self._scale)), usual())

        positions, cutouts = self.positions(frame), []
        for number, one in enumerate(positions, 1):
            board = _upright(frame, one)
            serial = next((code.serial for code in codes if one.holds(code.x, code.y)), "")
            picture, has_cross = partial(board.at, 1.0), partial(is_crossed_out, board)
            cutouts.append(Cutout(board, picture, number, serial, has_cross))
        return cutouts, [c for c in codes if not any(one.holds(c.x, c.y) for one in positions)]

    def positions(self, frame: Frame) -> list[Position]:
        """The layout, moved to where the panel lies. Raises `DataError` if it is not all there."""
        if frame.size_wh != self._panel.size_wh:
            sizes = "{}x{}, and the panel was laid out on {}x{}"
            raise DataError("the picture is " + sizes.format(*frame.size_wh, *self._panel.size_wh))
        try:
            best, *_ = find_board(self._template, self._thumbnail(frame), 1, USUAL_MATCH, _ANY_SIDE)
        except AlignmentError as error:
            raise DataError(str(error).replace("the golden board", "the panel's layout")) from None
        pose = nearest_affine(best.homography, self._template.outline)
        angle = math.degrees(math.atan2(pose[1, 0], pose[0, 0]))
        turn = 90 * round(angle / 90)
        if abs(angle - turn) > _MOST_SKEW_DEGREES:
            raise DataError(f"the panel lies {abs(angle - turn):.0f} degrees askew")
        shift = pose[:, 2] * 2**self._halvings / self._scale
        found = []
        for number, one in enumerate(self._panel.positions, 1):
            x, y = pose[:, :2] @ np.reshape(one.xyxy, (2, 2)).mean(axis=0) + shift
            moved = Position.around(x, y, one.upright_wh, cast(Turn, (one.turn + turn) % 360))
            found.append(moved.moved_into(frame.size_wh))
            if math.dist(found[-1].xyxy[:2], moved.xyxy[:2]) > _MOST_CUT_OFF * max(moved.size_wh):
                raise DataError(f"position {number} of the panel lies partly outside the picture")
        return found


def _upright(frame: Frame, position: Position) -> Frame:
    return frame.part(position.xyxy, position.turn // 90)
