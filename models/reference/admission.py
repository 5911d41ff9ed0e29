"""Whether a frame shows one whole board of the product, in a picture fit to judge it by."""

from dataclasses import dataclass

from boards.images import Image, size_of
from models.golden.alignment import AlignmentError
from models.image_quality import Norms, check_frame, check_size, measure
from models.reference.canvas import Canvas
from models.reference.registration import Homography, Pose

_ROOM = 0.03
"""Of the frame's longer side."""


@dataclass(frozen=True)
class Admission:
    """The limits that the good boards set on a frame."""

    usual_match: float
    least_in_view: float
    norms: Norms

    def admit(
        self, canvas: Canvas, frame: Image, scale: float, pose: Homography | None = None
    ) -> Homography:
        """The board's pose, which is searched for unless it is given.

        Raises `UnfitPicture` or `AlignmentError`, which name the cause.
        """
        check_frame(frame, scale)
        check_size(size_of(frame), size_of(canvas.template))
        try:
            if pose is None:
                pose = find_board(canvas, frame, self.usual_match).homography
        except AlignmentError:
            self.norms.check_unaligned(measure(frame), "the good boards")
            raise
        if (share := canvas.share_in_view(pose, size_of(frame))) < self.least_in_view:
            raise AlignmentError(f"only {share:.0%} of the board is in the frame")
        self.norms.check(measure(frame, canvas.board_in_frame(pose, size_of(frame))))
        canvas.check_alone(frame, pose, 0.7 * self.usual_match)
        return pose


def find_board(canvas: Canvas, frame: Image, usual_match: float) -> Pose:
    """The board's pose. Raises `AlignmentError` if it matches far worse than good boards do."""
    pose = canvas.locate(frame, sure=0.85 * usual_match)
    if pose.match < 0.45 * usual_match:
        raise AlignmentError(
            f"the frame does not align with the good boards (match {max(pose.match, 0):.0%}): "
            "is it the right product?"
        )
    return pose


def least_in_view(shares: list[float], canvas: Canvas) -> float:
    """All of a board that has room around it; less of one that fills the frame to its edges."""
    lowest, room = min(shares), round(_ROOM * max(canvas.board.shape))
    if canvas.board[room:-room, room:-room].sum() == canvas.board.sum():
        return min(0.99, lowest - 0.005)
    # Few boards do not show how far the next one may lie from them.
    return lowest - max(0.02 + (1 - lowest), 0.1 / len(shares) ** 0.5)
