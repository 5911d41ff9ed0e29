"""A place on a board and the same place on the golden board, as two small square pictures."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from boards.boxes import Floats
from boards.images import Image
from models.frame import Frame
from models.golden.located import Located

SIDE = 64
_MARGIN, _LEAST_SIDE = 1.2, 24


@dataclass(frozen=True, eq=False)
class Crop:
    """`image` and `golden` are (SIDE, SIDE, 3), and show `side` pixels at working scale."""

    image: Image
    golden: Image
    side: float
    box_wh: Floats
    """The call's size, as a share of the crop's."""

    def turned(self, quarters: int, mirrored: bool) -> "Crop":
        """Turned anticlockwise by so many right angles."""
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
        # A picture does not tell how much of the board shows through a fault.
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
        """At the scale at which the `board` was found in the frame, or else at `scale`."""
        if board is None:
            return cls(frame.at(scale), None, scale)
        return cls(frame.at(board.scale), board.golden_at(board.scale), board.scale)

    def crop(self, xyxy: Floats, rng: np.random.Generator | None = None) -> Crop:
        """Around a box in full-size pixels. `rng` moves it, as another call of it would lie."""
        low, high = xyxy.reshape(2, 2) * self.scale
        centre, side = (low + high) / 2, max(_LEAST_SIDE, _MARGIN * float(max(high - low)))
        if rng:
            side *= np.exp(rng.uniform(-0.35, 0.35))
            centre = centre + side * rng.uniform(-0.12, 0.12, 2)
        image = _square(self.image, centre, side)
        if self.golden is None:
            # The plain colour of the surroundings stands in.
            around = _square(self.image, centre, 2.5 * side).reshape(-1, 3)
            golden = np.full_like(image, np.median(around, axis=0))
        else:
            golden = _square(self.golden, centre, side)
        return Crop(image, golden, side, (high - low) / side)


def _square(image: Image, centre_xy: Floats, side: float) -> Image:
    x, y = (centre_xy - 0.5).clip(0, np.array(image.shape[1::-1]) - 1).tolist()
    cut = cv2.getRectSubPix(image, (round(side),) * 2, (x, y))
    method = cv2.INTER_AREA if side > SIDE else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(cut, (SIDE, SIDE), interpolation=method), np.uint8)
