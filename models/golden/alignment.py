"""Finding where the golden board lies in a frame.

A sweep over all places and angles gives rough poses. From each, pyramidal Lucas-Kanade follows the
golden board's corners, and a pose is fitted to those that agree, which leaves out tall parts that
lean. The pose that correlates best is then refined on larger pictures.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.errors import DataError
from boards.images import Image, size_of
from models.golden.geometry import (
    Homography,
    Mask,
    corners_of,
    degrees_of,
    downsampled,
    halvings_to,
    in_view,
    nearest_turn,
    projected,
    shift,
    warp_back,
    zoomed,
)
from models.golden.pose_fit import LEAST_POINTS, fine_fit, rough_fit
from models.golden.sweep import Guess, Sweep
from models.parallel import parallel_map

_SEARCH_SIDE = 400
"""Boards are searched for at no more than this length, in pixels."""
SAME_TURN = 20
"""In degrees."""
_REFINE_SIDE = 1000
_RIVAL, _SECOND_BOARD = 0.7, 0.4
"""The share of the strongest guess's strength that another needs: at its place, and elsewhere."""
_APART = 0.3
_OTHER_SIZES, _DOUBTFUL = (0.82, 1.22), 1.5
_CORNERS = 150
_WINDOW = (16, 16)
"""OpenCV follows eight pixels of a row at a time, and any that are left over one by one."""
_RIM = 15
_LEVELS = 2
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02)
_SHAPES = 2
"""Halvings. Fine detail fixes a pose, and larger shapes tell one row of pads from another."""
_SLACK = 0.02
_CORNER_PAIRS = np.triu_indices(4, 1)
_CLOSE_UP = 0.9
"""The share of its picture that a board must fill."""
_PLAUSIBLE = 0.5
"""The share of the best evidence that a close-up needs to be taken as lying the usual way."""

_Fit = Callable[[NDArray[Any], NDArray[Any]], Homography | None]


class AlignmentError(DataError):
    """The frame does not show the golden board's product."""


@dataclass(frozen=True, eq=False)
class Pose:
    """Where a board lies in a frame, and how well it fits there."""

    homography: Homography
    match: float
    """Correlation with the golden board over the part in view, from -1 to 1."""
    in_view: float
    """The share of the board's area that lies inside the frame."""

    @property
    def degrees(self) -> float:
        """How far the board is turned."""
        return degrees_of(self.homography)

    @property
    def evidence(self) -> float:
        """The match over the whole board. A sliver of a regular pattern matches by chance."""
        return self.match * self.in_view


class Locator:
    """Finds a golden board in frames. `mask` (H, W) marks it, if its picture shows more."""

    def __init__(self, golden: Image, mask: Mask | None = None) -> None:
        mask = np.ones(golden.shape[:2], np.uint8) if mask is None else mask
        board_wh = cv2.boundingRect(mask)[2:]
        if not mask.any():
            raise DataError("the outline encloses none of the golden board")
        grey = _grey(golden)
        self._search, self._fine = (
            _Level(grey, mask, halvings_to((board_wh[0], board_wh[1]), side))
            for side in (_SEARCH_SIDE, _REFINE_SIDE)
        )
        self._sweep = Sweep(self._search.grey, self._search.mask)
        self.is_close_up = bool(mask.mean() > _CLOSE_UP)
        """Whether the board fills the picture, so that its edge does not show how it lies."""

    def poses(self, frame: Image, least_match: float, turns: Sequence[float] = (0,)) -> list[Pose]:
        """The board's pose in `frame` (H, W, 3), however poor, and then rougher rivals to it.

        If none is well over `least_match`, the board is also looked for nearer and further away.
        `turns` are the angles at which good boards were seen.
        """
        fine, small = self._shrunk(frame)
        guesses = self._sweep.guesses(small, _SECOND_BOARD)
        starts = self._worth_following(guesses)
        if self.is_close_up:
            starts.append(shift(*np.subtract(size_of(small), size_of(self._search.grey)) / 2))
        rough = partial(self._rough, small)
        poses = parallel_map(rough, starts)
        if max(pose.evidence for pose in poses) < _DOUBTFUL * least_match:
            for size in _OTHER_SIZES:
                others = self._sweep.guesses(small, _SECOND_BOARD, size)
                # If the board really had that size, it would match about as well as at its own.
                if others[0].strength >= _RIVAL * guesses[0].strength:
                    poses += parallel_map(rough, self._worth_following(others))
        enough = max(least_match, _PLAUSIBLE * max(pose.evidence for pose in poses))

        def rank(pose: Pose) -> tuple[bool, float]:
            # On a regular pattern, turning or shifting the picture would hide a misplaced part.
            as_taught = nearest_turn(pose.degrees, turns) < SAME_TURN and pose.evidence >= enough
            if self.is_close_up and as_taught:
                return True, pose.evidence * pose.in_view
            return False, pose.evidence

        best, *rivals = (
            replace(pose, homography=zoomed(pose.homography, 2**self._search.halvings))
            for pose in sorted(poses, key=rank, reverse=True)
        )
        return [self._refined(fine, small, best), *rivals]

    def refined(self, frame: Image, pose: Pose) -> Pose:
        """A rough pose, to a fraction of a pixel."""
        return self._refined(*self._shrunk(frame), pose)

    def _shrunk(self, frame: Image) -> tuple[Image, Image]:
        """The frame in grey, at the size for refining and at that for searching."""
        fine = downsampled(_grey(frame), self._fine.halvings)
        return fine, downsampled(fine, self._search.halvings - self._fine.halvings)

    def _rough(self, small: Image, start: Homography) -> Pose:
        return self._search.scored(small, self._search.followed(small, start, rough_fit))

    def _refined(self, fine: Image, small: Image, pose: Pose) -> Pose:
        shrink = 0.5**self._fine.halvings
        exact = self._fine.followed(fine, zoomed(pose.homography, shrink), fine_fit)
        exact = zoomed(exact, 1 / shrink)
        scored = self._search.scored(small, zoomed(exact, 0.5**self._search.halvings))
        # Corners on a board of straight lines can slide; then the rough pose is the better one.
        return replace(scored, homography=exact) if scored.match > pose.match - _SLACK else pose

    def _worth_following(self, guesses: Sequence[Guess]) -> list[Homography]:
        first, poses = guesses[0], []
        for guess in guesses:
            is_elsewhere = self._overlap(first.pose, guess.pose) < _APART
            least = (_SECOND_BOARD if is_elsewhere else _RIVAL) * first.strength
            if guess is first or guess.strength >= least:
                poses.append(guess.pose)
        return poses

    def _overlap(self, one: Homography, other: Homography) -> float:
        """The share of a board at one pose that a board at the other covers, at any scale."""
        first, second = (projected(self._search.box, pose).astype("f") for pose in (one, other))
        return cv2.intersectConvexConvex(first, second)[0] / max(cv2.contourArea(first), 1)

    def is_apart(self, one: Pose, other: Pose) -> bool:
        """Whether two poses are of different boards."""
        shrink = 0.5**self._search.halvings
        return self._overlap(*(zoomed(pose.homography, shrink) for pose in (one, other))) < _APART


class _Level:
    """The golden board at one resolution, cut to its outline's box."""

    def __init__(self, grey: Image, mask: Mask, halvings: int) -> None:
        self.halvings = halvings
        self.grey = downsampled(grey, halvings)
        self.mask = (downsampled(mask * 255, halvings) > 0).astype(np.uint8)
        left, top, width, height = cv2.boundingRect(self.mask)
        box = np.s_[top : top + height, left : left + width]
        self._from_box, self._size_wh = shift(left, top), (width, height)
        self.box = corners_of(self._size_wh) + np.array([left, top])
        self._detail, self._inside = detail_of(self.grey[box]), self.mask[box]
        self._shapes = detail_of(downsampled(self.grey[box], _SHAPES))
        # The rim is left out: it shows the background too, and products may share an outline.
        rim = np.ones((min(_RIM, min(width, height) // 8) | 1,) * 2, np.uint8)
        self._interior: Any = cv2.erode(self._inside, rim, borderValue=[0])
        apart = np.sqrt(np.count_nonzero(self._inside) / _CORNERS) / 2
        corners = cv2.goodFeaturesToTrack(self._detail, _CORNERS, 0.01, apart, mask=self._interior)
        if corners is None or np.count_nonzero(cv2.absdiff(self._detail, np.array(128)) > 5) < 30:
            raise DataError("the golden board has too little detail to align frames to")
        self._corners = corners[:, 0]

    def followed(self, frame: Image, pose: Homography, fit: _Fit) -> Homography:
        """`pose`, improved by following the golden board's corners into the frame."""
        to_frame, start = pose @ self._from_box, self._corners
        seen = detail_of(warp_back(frame, to_frame, self._size_wh))
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            self._detail, seen, start, start.copy(), None, None, _WINDOW, _LEVELS, _CRITERIA
        )
        places = projected(moved, to_frame)
        kept = (found[:, 0] > 0) & ((places >= 0) & (places < size_of(frame))).all(axis=1)
        if kept.sum() < LEAST_POINTS or (correction := fit(start[kept], moved[kept])) is None:
            return pose
        better = to_frame @ correction
        return better @ np.linalg.inv(self._from_box) if self._plausible(better) else pose

    def scored(self, frame: Image, pose: Homography) -> Pose:
        """How well the frame fits at `pose`, and how much of the board it shows."""
        to_frame = pose @ self._from_box
        shown = in_view(to_frame, size_of(frame), self._size_wh)
        seen, judged = warp_back(frame, to_frame, self._size_wh), (shown & self._interior) * 255
        small = downsampled(seen, _SHAPES)
        match = (
            _correlation(self._detail, detail_of(seen), judged)
            + _correlation(self._shapes, detail_of(small), downsampled(judged, _SHAPES))
        ) / 2
        share = np.count_nonzero(shown & self._inside) / np.count_nonzero(self._inside)
        return Pose(pose, float(match), float(share))

    def _plausible(self, to_frame: Homography) -> bool:
        """Whether a camera could see the board so: no side or diagonal is stretched far."""
        corners = corners_of(self._size_wh)
        first, second = _CORNER_PAIRS
        ours, theirs = (
            np.linalg.norm(points[first] - points[second], axis=1)
            for points in (corners, projected(corners, to_frame))
        )
        stretch = theirs / ours.clip(1)
        return bool(stretch.min() > 0.7 and stretch.max() < min(1.4, 1.25 * stretch.min()))


def _correlation(detail: Image, other: Image, mask: Image) -> float:
    """Of two pictures from `detail_of`. Their product follows from three squared distances."""
    counted, flat = (mask > 127).view(np.uint8), np.full_like(detail, 128)
    ours, theirs, apart = (
        cv2.norm(*pair, cv2.NORM_L2SQR, counted)
        for pair in ((detail, flat), (other, flat), (detail, other))
    )
    return float((ours + theirs - apart) / 2 / max(np.sqrt(ours * theirs), 1))


def detail_of(grey: Image) -> Image:
    """Each pixel against its surroundings, 128 where flat, which the light does not change."""
    # The offset keeps noise in dark areas from counting as detail.
    fine = cv2.convertScaleAbs(cv2.GaussianBlur(grey, (5, 5), 1), alpha=0.85, beta=35)
    return np.asarray(cv2.divide(fine, cv2.blur(fine, (17, 17)), scale=128), np.uint8)


def _grey(image: Image) -> Image:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)
