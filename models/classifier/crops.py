"""A place on a board and the same place on the golden board, as two small square pictures."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from boards.boxes import Boxes, Floats
from boards.images import Image, size_of
from models.frame import Frame
from models.golden.differences import strongest
from models.golden.located import Located

SIDE = 64
_MARGIN, _LEAST_SIDE = 1.2, 24
_SHIFT = np.ones((3, 3), np.uint8)
"""The golden board is laid over a frame to within a pixel."""
_BORDER = 6
"""Pixels around a box that the filters reach."""
_DARKEST = 15
"""Grey levels that are added to a pixel's brightness, so that noise in the dark is no change."""
_LEAST_CHANGE, _STRAY = 0.25, 0.02
"""A pixel has changed from this share of the strongest change. This share of the changed pixels
may lie outside each side of their box."""


@dataclass(frozen=True, eq=False)
class Crop:
    """The square around a call, in the picture and in the golden board.

    `image` and `golden` are (SIDE, SIDE, 3), and show `side` pixels at working scale.
    """

    image: Image
    golden: Image
    side: float
    box_wh: Floats
    """The call's size, as a share of the crop's."""

    def turned(self, quarters: int, mirrored: bool) -> "Crop":
        """This crop, turned anticlockwise by so many right angles, and perhaps mirrored."""
        image, golden = (
            np.ascontiguousarray(np.rot90(one, quarters)[:, :: -1 if mirrored else 1])
            for one in (self.image, self.golden)
        )
        return Crop(image, golden, self.side, self.box_wh[:: -1 if quarters % 2 else 1])

    def recoloured(self, rng: np.random.Generator) -> "Crop":
        """The same fault on a board of another colour."""
        change = self.image.astype(np.float32) - self.golden
        strength = cv2.GaussianBlur(np.abs(change).max(axis=2), (0, 0), 1)
        matte = (2 * strength / max(np.quantile(strength, 0.97), 1) - 0.5).clip(0, 1)[..., None]
        ground = self.golden[..., rng.permutation(3)] * rng.uniform(0.6, 1.4, 3)
        ground = (ground + rng.uniform(-10, 60, 3)).clip(0, 255)
        # The fault's opacity is drawn at random, as one picture does not tell it.
        image = ground + change + rng.random() * matte * (self.golden - ground)
        return replace(self, image=image.clip(0, 255).astype("B"), golden=ground.astype("B"))


@dataclass(frozen=True, eq=False)
class Scene:
    """A frame at working `scale`, with the golden board laid over it if there is one."""

    image: Image
    golden: Image | None
    scale: float

    @classmethod
    def of(cls, frame: Frame, board: Located | None, scale: float) -> "Scene":
        """The frame at the scale at which `board` was found in it, or else at `scale`."""
        if board is None:
            return cls(frame.at(scale), None, scale)
        return cls(frame.at(board.scale), board.golden_at(board.scale), board.scale)

    def changed_parts(self, calls: Boxes, margin: float = 0) -> Boxes:
        """Each box, in full-size pixels, shrunk to where the frame is unlike the golden board.

        A reference's calls are made of whole cells, and can be several times a small fault's size.
        `margin` is the share of the change's size that is added on each side.
        """
        xyxy = np.array([self._changed_part(box, margin) for box in calls.xyxy], np.float32)
        return replace(calls, xyxy=xyxy.reshape(-1, 4))

    def _changed_part(self, xyxy: Floats, margin: float) -> Floats:
        left, top, right, bottom = (xyxy * self.scale).round().astype(int).clip(0).tolist()
        x, y = max(0, left - _BORDER), max(0, top - _BORDER)
        window = np.s_[y : bottom + _BORDER, x : right + _BORDER]
        if self.golden is None or not self.image[top:bottom, left:right].size:
            return xyxy
        image, golden = self.image[window], self.golden[window]
        expected = image.clip(cv2.erode(golden, _SHIFT), cv2.dilate(golden, _SHIFT))
        # As a share of the brightness, or a stain would seem to lie only on the pads under it.
        brightness = strongest(expected)[..., None] + np.float32(_DARKEST)
        change = cv2.GaussianBlur((image.astype(np.float32) - expected) / brightness, (0, 0), 1.5)
        strength = np.linalg.norm(change[top - y : bottom - y, left - x : right - x], axis=2)
        changed = strength > _LEAST_CHANGE * np.quantile(strength, 0.99)
        if not changed.any():
            return xyxy
        first, last = np.transpose([_span(changed.sum(axis=axis)) for axis in (0, 1)])
        around = margin * (last + 1 - first)
        box = np.hstack([first - around, last + 1 + around]) + (left, top) * 2
        return np.asarray(box.clip(0, size_of(self.image) * 2) / self.scale)

    def crop(self, xyxy: Floats, rng: np.random.Generator | None = None) -> Crop:
        """Crop around a box in full-size pixels. `rng` jitters it, as calls of one fault vary."""
        low, high = xyxy.reshape(2, 2) * self.scale
        centre, side = (low + high) / 2, max(_LEAST_SIDE, _MARGIN * float(max(high - low)))
        if rng:
            side *= np.exp(rng.uniform(-0.35, 0.35))
            centre = centre + side * rng.uniform(-0.12, 0.12, 2)
        image = _square(self.image, centre, side)
        if self.golden is None:
            # The median colour of the surroundings stands in for the golden board.
            around = _square(self.image, centre, 2.5 * side).reshape(-1, 3)
            golden = np.full_like(image, np.median(around, axis=0))
        else:
            golden = _square(self.golden, centre, side)
        return Crop(image, golden, side, (high - low) / side)


def _span(weights: Floats) -> Floats:
    """The first and the last index between which all but the stray weight lies."""
    return np.searchsorted(np.cumsum(weights), weights.sum() * np.array([_STRAY, 1 - _STRAY]))


def _square(image: Image, centre_xy: Floats, side: float) -> Image:
    x, y = (centre_xy - 0.5).clip(0, np.array(image.shape[1::-1]) - 1).tolist()
    cut = cv2.getRectSubPix(image, (round(side),) * 2, (x, y))
    method = cv2.INTER_AREA if side > SIDE else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(cut, (SIDE, SIDE), interpolation=method), np.uint8)
