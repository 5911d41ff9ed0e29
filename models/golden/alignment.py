"""Finding where the golden board lies in a frame.

Corners are tracked by pyramidal Lucas-Kanade, and an affine pose is fitted to them by RANSAC. Where
the board is far from its usual place, phase correlation and SIFT give the first guess.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.errors import DataError
from boards.images import Image, size_of

Affine = NDArray[np.float64]
"""(2, 3), from the golden board's pixels to the frame's."""

_SEARCH_SIDE = 400
_REFINE_SIDE = 1800
_CERTAIN_MATCH = 0.9
_MIN_MATCH = 0.42
_MIN_IN_VIEW = 0.9
_MAX_DETAIL_OUTSIDE = 0.5


class AlignmentError(DataError):
    """The frame does not show the golden board's product."""


@dataclass(frozen=True)
class _Level:
    """An image at one resolution, with its lighting divided out."""

    detail: NDArray[Any]
    factor: float

    @property
    def detailed(self) -> NDArray[np.bool_]:
        return np.abs(self.detail.astype(np.int16) - 128) > 5

    @classmethod
    def of(cls, grey: NDArray[Any], factor: float) -> "_Level":
        remaining = factor
        while remaining < 1:
            grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            remaining *= 2
        fine = cv2.GaussianBlur(grey, (3, 3), 0)
        local = cv2.blur(fine, (15, 15))
        # 128 where flat. The offset keeps noise in dark areas from counting as detail.
        ratio = cv2.divide(cv2.add(fine // 2, 20), cv2.add(local // 2, 20), scale=128)
        return cls(ratio, factor)


class Aligner:
    """`mask` (H, W) is non-zero on the board, where the golden picture shows more than that."""

    def __init__(self, golden: Image, mask: NDArray[np.uint8] | None = None) -> None:
        grey = _grey(golden)
        self._search, self._fine = (
            _Level.of(grey, _halvings(max(grey.shape), side))
            for side in (_SEARCH_SIDE, _REFINE_SIDE)
        )
        self._detailed = self._search.detailed
        self._mask = None
        if mask is not None:
            size_wh = size_of(self._search.detail)
            self._mask = cv2.resize(mask, size_wh, interpolation=cv2.INTER_NEAREST)
            self._detailed &= self._mask > 0
        corners = cv2.goodFeaturesToTrack(self._search.detail, 150, 0.01, 8, mask=self._mask)
        if corners is None or self._detailed.sum() < 30:
            raise DataError("the golden board has too little detail to align frames to")
        self._corners = corners[:, 0]

    def locate(self, frame: Image) -> Affine:
        """The golden board's pose in `frame` (H, W, 3). Raises `AlignmentError`."""
        grey = _grey(frame)
        search = _Level.of(grey, self._search.factor)
        score, pose = self._search_for(search)
        if score < _MIN_MATCH:
            raise AlignmentError(
                f"the frame does not align with the golden board (match {max(score, 0):.0%}): "
                "is it the right product?"
            )
        self._check_coverage(pose, search)
        fine = _Level.of(grey, self._fine.factor)
        zoom = fine.factor / search.factor
        start = rescaled(pose, zoom)
        refined = _track(self._fine, fine, (self._corners + 0.5) * zoom - 0.5, start, levels=1)
        # Corners on a board of straight lines can slide; then the rough pose is the better one.
        if self._score(rescaled(refined, 1 / zoom), search) < score - 0.02:
            refined = start
        return rescaled(refined, 1 / fine.factor)

    def rough_pose(self, frame: Image) -> tuple[float, Affine]:
        """The best match from -1 to 1, however poor, and its pose to within a few pixels."""
        search = _Level.of(_grey(frame), self._search.factor)
        score, pose = self._search_for(search)
        return score, rescaled(pose, 1 / search.factor)

    def _search_for(self, search: _Level) -> tuple[float, Affine]:
        guesses = self._usual_poses(search)
        score, pose = self._best(
            [*guesses, *(self._track_search(search, g) for g in guesses)], search
        )
        if score < _CERTAIN_MATCH:
            # Tracking can lock onto the wrong one of a row of pads, so look at the whole frame.
            guesses = [self._shifted(search, guess) for guess in guesses]
            guesses += self._match_features(search)
            tracked = [self._track_search(search, guess) for guess in guesses]
            score, pose = self._best([pose, *guesses, *tracked], search)
        return score, pose

    def _usual_poses(self, frame: _Level) -> list[Affine]:
        """Centred, either way round."""
        golden_centre = (np.array(size_of(self._search.detail)) - 1) / 2
        frame_centre = (np.array(size_of(frame.detail)) - 1) / 2
        return [
            np.column_stack([np.eye(2) * sign, frame_centre - sign * golden_centre])
            for sign in (1, -1)
        ]

    def _track_search(self, frame: _Level, pose: Affine) -> Affine:
        return _track(self._search, frame, self._corners, pose, levels=2)

    def _shifted(self, frame: _Level, pose: Affine) -> Affine:
        seen = _warp_to_golden(frame.detail, pose, size_of(self._search.detail), 128)
        ours, theirs = (image.astype(np.float32) - 128 for image in (self._search.detail, seen))
        shift = np.array(cv2.phaseCorrelate(ours, theirs)[0])
        return np.column_stack([pose[:, :2], pose[:, 2] + pose[:, :2] @ np.nan_to_num(shift)])

    def _match_features(self, frame: _Level) -> list[Affine]:
        """The slow way, for a board at any angle or far from its usual place."""
        sift = cv2.SIFT.create(1500)
        (ours, our_codes), (theirs, their_codes) = (
            sift.detectAndCompute(level.detail, mask)
            for level, mask in ((self._search, self._mask), (frame, None))
        )
        if min(len(ours), len(theirs)) < 8:
            return []
        matches = cv2.BFMatcher(crossCheck=True).match(our_codes, their_codes)
        if len(matches) < 8:
            return []
        source = np.array([ours[match.queryIdx].pt for match in matches])
        target = np.array([theirs[match.trainIdx].pt for match in matches])
        pose = cv2.estimateAffinePartial2D(source, target, maxIters=5000)[0]
        return [np.asarray(pose, float)] if _plausible(pose) else []

    def _best(self, poses: list[Affine], frame: _Level) -> tuple[float, Affine]:
        return max(((self._score(pose, frame), pose) for pose in poses), key=lambda pair: pair[0])

    def _score(self, pose: Affine, frame: _Level) -> float:
        """Correlation over the places where the golden board has detail."""
        seen = _warp_to_golden(frame.detail, pose, size_of(self._search.detail), 128)
        ours, theirs = (
            image[self._detailed].astype(np.float32) - 128 for image in (self._search.detail, seen)
        )
        return float(ours @ theirs) / max(float(np.linalg.norm(ours) * np.linalg.norm(theirs)), 1)

    def _check_coverage(self, pose: Affine, frame: _Level) -> None:
        """Refuse a board partly out of the frame, and a frame that holds a second one."""
        inside = _warp_to_golden(np.ones_like(frame.detail), pose, size_of(self._search.detail), 0)
        # Either share alone misjudges some pictures: one with a wide margin, or with few features.
        if (seen := max(inside.mean(), inside[self._detailed].mean())) < _MIN_IN_VIEW:
            raise AlignmentError(f"only {seen:.0%} of the board is in the frame")
        covered = cv2.warpAffine(np.ones_like(self._search.detail), pose, size_of(frame.detail))
        if (frame.detailed & (covered == 0)).sum() > _MAX_DETAIL_OUTSIDE * self._detailed.sum():
            raise AlignmentError("the frame shows much beyond the golden board: a second board?")


def rescaled(pose: Affine, zoom: float) -> Affine:
    """The same pose between both images enlarged by `zoom`."""
    centre = np.full(2, (zoom - 1) / 2)
    return np.column_stack([pose[:, :2], pose[:, 2] * zoom + centre - pose[:, :2] @ centre])


def _track(
    golden: _Level, frame: _Level, corners: NDArray[Any], pose: Affine, levels: int
) -> Affine:
    """Improve `pose` by following the golden board's corners into the frame."""
    seen = _warp_to_golden(frame.detail, pose, size_of(golden.detail), 128)
    start = corners.astype(np.float32)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        golden.detail, seen, start, start.copy(), winSize=(21, 21), maxLevel=levels
    )
    followed = found[:, 0] > 0
    if followed.sum() < 6:
        return pose
    target = moved[followed] @ pose[:, :2].T + pose[:, 2]
    better, agree = cv2.estimateAffine2D(start[followed], target, ransacReprojThreshold=0.8)
    return np.asarray(better, float) if _plausible(better) and agree.sum() >= 6 else pose


def _plausible(pose: NDArray[Any] | None) -> bool:
    if pose is None or not np.isfinite(pose).all() or np.linalg.det(pose[:, :2]) <= 0:
        return False
    most, least = np.linalg.svd(pose[:, :2], compute_uv=False)
    return bool(least > 0.7 and most < 1.4 and most / least < 1.06)


def _warp_to_golden(
    image: NDArray[Any], pose: Affine, size_wh: tuple[int, int], outside: int
) -> NDArray[Any]:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, pose, size_wh, flags=flags, borderValue=outside)


def _grey(image: Image) -> NDArray[Any]:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _halvings(side: int, most: int) -> float:
    return float(0.5 ** max(0, np.ceil(np.log2(side / most))))
