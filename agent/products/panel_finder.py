"""Finds a panel in its frame, and so the place of each of its boards."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class PanelSerials:
    """Whose each code is."""

    panel: str
    """The first code that lies on no board."""
    boards: tuple[str, ...]
    """By position: the first code that lies on it."""


class PanelFinder:
    """Works on a thumbnail. Each board is then placed exactly by its own reference."""

    def __init__(self, panel: Panel, picture: Frame, scale: float) -> None:
        """`scale` is the one that the boards are inspected at, so that a frame is decoded once."""
        self._panel, self._scale = panel, scale
        self._halvings = halvings_to(picture.at(scale).shape[1::-1], _SEARCH_SIDE)
        thumbnail = self._thumbnail(picture)
        self._template = Template(thumbnail, corners_of(size_of(thumbnail)))
        boards = (upright(picture, position).at(scale) for position in panel.positions)
        self.usual_board = cross_outs.usual_of([cross_outs.thumbnail(one) for one in boards])
        """A thumbnail from the layout's good panel, to find an X by where nothing is taught."""

    def _thumbnail(self, frame: Frame) -> Image:
        return downsampled(frame.at(self._scale), self._halvings)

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


def upright(frame: Frame, position: Position) -> Frame:
    """One board, turned back so that it lies as the others do."""
    return frame.part(position.xyxy, position.turn // 90)


def serials_on(positions: Sequence[Position], codes: Sequence[Code]) -> PanelSerials:
    """A code belongs to the board that it lies on, and otherwise to the panel."""
    loose = (c.serial for c in codes if not any(one.holds(c.x, c.y) for one in positions))
    own = (next((c.serial for c in codes if one.holds(c.x, c.y)), "") for one in positions)
    return PanelSerials(next(loose, ""), tuple(own))
