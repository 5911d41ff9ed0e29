"""Whether a frame shows one whole board of the product, in a picture fit to judge it by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from boards.images import Image, rescale, scaled_size, size_of
from models.golden.alignment import AlignmentError, Pose
from models.golden.geometry import Homography, projected
from models.golden.template import Template
from models.image_quality import Measures, Norms, check_frame, measure
from models.parallel import side_by_side

USUAL_MATCH = 0.9
"""Assumed where one picture is all there is, and cannot show how another board would match."""
_LEAST_MATCH = 0.3
"""Of the usual match. Another product stays under it, and a board with hand-placed parts over."""
_SECOND_MATCH, _SECOND_IN_VIEW = 0.55, 0.55
"""Of the first board's match, and of its own area. With less in view it is only arriving."""
_ROOM = 0.02
"""Of the picture's longer side."""
_WHOLE = 0.995
_SAME_SIZE = 0.1


class NoMatch(AlignmentError):
    """Nothing in the frame is like the golden board: another product, or a spoiled picture."""


class Conditions(NamedTuple):
    """How one board was lit, focused and placed."""

    light: float
    """The board's median level, from 1 to 255."""
    focus: float
    """The contrast of fine detail as a share of the board's level. Light does not change it."""
    centre_x: float | None = None
    centre_y: float | None = None
    """The board's centre, as shares of the picture's sides. None if it was not located."""

    @classmethod
    def of(
        cls, measures: Measures, template: Template | None = None, pose: Homography | None = None
    ) -> "Conditions":
        """Derive the conditions from a picture's measures, and its board's pose if it has one."""
        readings = [max(measures.exposure.median, 1), measures.focus]
        if template and pose is not None:
            centre = projected(template.outline, pose).mean(axis=0)
            readings += list(centre / size_of(template.image))
        return cls(*(float(f"{value:.4g}") for value in readings))


@dataclass(frozen=True)
class FrameCheck:
    """The limits that the good boards set on a frame."""

    usual_match: float
    least_in_view: float
    norms: Norms
    turns: tuple[float, ...] = (0,)
    """The angles at which good boards were seen, in degrees."""
    conditions: Sequence[Sequence[float | None]] = ()
    """The `Conditions` of each good board, against which drift is measured."""

    @classmethod
    def of(
        cls,
        template: Template,
        poses: Sequence[Pose],
        measures: Sequence[Measures],
        usual_match: float,
    ) -> "FrameCheck":
        """Set the limits from the poses and picture measures of one or more good boards."""
        lowest, room = min(pose.in_view for pose in poses), round(_ROOM * max(template.board.shape))
        if template.board[room:-room, room:-room].sum() == template.board.sum():
            least_in_view = _WHOLE
        else:
            # The board reaches the picture's edge, so each shift cuts a little off. Few boards do
            # not show how far the next one may lie from them.
            least_in_view = lowest - max(0.02 + (1 - lowest), 0.06 / len(poses) ** 0.5)
        turns = sorted({10 * round(pose.degrees / 10) for pose in poses})
        pairs = zip(measures, poses, strict=True)
        conditions = tuple(Conditions.of(one, template, pose.homography) for one, pose in pairs)
        return cls(usual_match, least_in_view, Norms.of(measures), tuple(turns), conditions)

    def admit(
        self, template: Template, frame: Image, scale: float
    ) -> tuple[Homography, Conditions]:
        """Locate the board in a frame. Raises `UnfitPicture` if that is not fit to judge."""
        try:
            _, pose = side_by_side(
                lambda: check_frame(frame, scale), lambda: self.locate(template, frame, scale)
            )
        except NoMatch:
            self.norms.check_unaligned(measured(frame, None, scale))
            raise
        measures = measured(frame, template.board_in_frame(pose, size_of(frame)), scale)
        self.norms.check(measures)
        return pose, Conditions.of(measures, template, pose)

    def locate(self, template: Template, frame: Image, scale: float) -> Homography:
        """The pose of the one whole board in a frame at working `scale`.

        Raises `AlignmentError`, which names the cause.
        """
        pose, *rivals = find_board(template, frame, scale, self.usual_match, self.turns)
        check_in_view(pose, self.least_in_view)
        if any(_is_second_board(template, frame, pose, other) for other in rivals):
            raise AlignmentError("the frame shows a second board")
        return pose.homography


def find_board(
    template: Template, frame: Image, scale: float, usual_match: float, turns: Sequence[float]
) -> list[Pose]:
    """The board's pose, and its rivals. Raises `AlignmentError` if none matches as boards do."""
    poses = template.locator.poses(frame, _LEAST_MATCH * usual_match, turns)
    best, size = poses[0], np.sqrt(abs(np.linalg.det(poses[0].homography[:2, :2])))
    aligned = best.match >= _LEAST_MATCH * usual_match
    theirs, ours = (scaled_size(size_of(image), 1 / scale) for image in (frame, template.image))
    resized = not np.allclose(sorted(theirs), sorted(ours), rtol=_SAME_SIZE)
    # A thumbnail can match some small piece of the board by chance.
    cropped = aligned and abs(np.log(size)) < 1.5 * _SAME_SIZE and best.in_view > 0.5
    if resized and not cropped:
        small = "too small, " if max(theirs) < max(ours) else ""
        raise AlignmentError(
            f"the picture is {small}{theirs[0]}x{theirs[1]} against the golden board's "
            f"{ours[0]}x{ours[1]}, and does not align with it: has the camera's resolution changed?"
        )
    if not aligned:
        raise NoMatch(
            f"the frame does not align with the golden board (match {max(best.match, 0):.0%}): "
            "is it the right product?"
        )
    return poses


def _is_second_board(template: Template, frame: Image, first: Pose, other: Pose) -> bool:
    least, locator = _SECOND_MATCH * first.match, template.locator
    if (
        other.match < least
        or other.in_view <= _SECOND_IN_VIEW
        or not locator.is_apart(first, other)
    ):
        return False
    # One row of the first board's pins can pass for the opposite row of a board beside it.
    own, rest = template.board_in_frame(first.homography, size_of(frame)) > 0, frame.copy()
    rest[own] = np.median(frame[own], axis=0)
    unscored = replace(other, match=-1)  # or refining would keep the better match that it had
    return locator.refined(rest, unscored).match >= least


def check_in_view(pose: Pose, least: float) -> None:
    """Raise `AlignmentError` for a board that the picture's edge cuts off."""
    if pose.in_view < least:
        raise AlignmentError(f"only {int(100 * pose.in_view)}% of the board is in the frame")


def measured(image: Image, mask: Image | None, scale: float) -> Measures:
    """A picture's measures, at no more than the camera's size, as enlarging would soften it."""
    if scale > 1:
        image, mask = rescale(image, 1 / scale), None if mask is None else rescale(mask, 1 / scale)
    return measure(image, mask)
