"""Finding the pose of a board in a frame, perspective included.

Template matching gives a rough pose, or where that is unsure the golden board's aligner does. It
is refined to a homography over the board alone, by enhanced correlation coefficient maximisation
(Evangelidis and Psarakis, 2008).
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes
from boards.images import Image, size_of
from models.detector.detector import halved
from models.golden.alignment import Affine, Aligner

Homography = NDArray[np.floating[Any]]
"""(3, 3), from the reference's pixels to the frame's."""
Mask = NDArray[np.uint8]
"""(H, W), 1 inside and 0 outside."""
Bands = tuple[NDArray[np.float32], NDArray[np.float32]]
"""Fine detail, which fixes a pose, and larger shapes, which tell one row of pads from the next."""

SEARCH_SIDE = 400
_ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 2e-4)
_REACH = 0.15
"""Of the picture's side. A refinement that moves a corner further has lost its way."""
_SHAPES_SURROUND = 45
_CERTAIN_MATCH = 0.85
_RIVAL = 0.15
_SLACK = 0.02


@dataclass(frozen=True, eq=False)
class Pose:
    """Where a board lies in a frame, and how well it fits there."""

    homography: Homography
    match: float
    """Correlation with the reference, from -1 to 1."""


class Locator:
    """Works on thumbnails, all from `downsampled` with the same number of halvings."""

    def __init__(self, template: Image, mask: Mask) -> None:
        self._aligner = Aligner(template, mask)
        self._mask = mask
        self._bands = _bands(template)
        # Boards of two products may share an outline, so a match is judged well inside it.
        rim = min(_SHAPES_SURROUND // 2, min(cv2.boundingRect(mask)[2:]) // 8)
        square = np.ones((2 * rim + 1,) * 2, np.uint8)
        interior = cv2.erode(mask, square, borderType=cv2.BORDER_CONSTANT, borderValue=0)
        self._interior = (interior if interior.any() else mask) > 0

    def locate(self, frame: Image, sure: float = _CERTAIN_MATCH) -> Pose:
        """The best pose, however poor. A match of `sure` spares the search at every angle."""
        bands = _bands(frame)
        best = _better(*(self._refined(bands, guess) for guess in self._shifted(bands[1])))
        if best.match < sure:
            rough = np.vstack([self._aligner.rough_pose(frame)[1], [0, 0, 1]])
            best = _better(best, self._refined(bands, rough))
        return best

    def _shifted(self, shapes: NDArray[Any]) -> list[Homography]:
        """The best shift, upright or turned round; both where the board is nearly symmetric."""
        x, y, width, height = cv2.boundingRect(self._mask)
        ours = (self._bands[1] * self._mask)[y : y + height, x : x + width]
        margin = max(*ours.shape, *shapes.shape) // 4 + max(
            0, *np.subtract(ours.shape, shapes.shape)
        )
        theirs = np.pad(shapes, margin)[::2, ::2]
        found = []
        for sign, origin in ((1, (x, y)), (-1, (x + width - 1, y + height - 1))):
            fit = cv2.matchTemplate(theirs, ours[:: 2 * sign, :: 2 * sign], cv2.TM_CCORR)
            _, peak, _, place = cv2.minMaxLoc(fit)
            pose = np.diag([sign, sign, 1.0])
            pose[:2, 2] = 2 * np.array(place) - margin - sign * np.array(origin)
            found.append((peak, pose))
        highest = max(peak for peak, _ in found)
        return [pose for peak, pose in found if peak >= highest - _RIVAL * abs(highest)]

    def _refined(self, bands: Bands, rough: Homography) -> Pose:
        start, size_wh = self._scored(bands, rough), size_of(self._mask)
        inside = self._mask & in_view(rough, size_of(bands[0]), size_wh)
        seen, identity = warp_to_reference(bands[0], rough, size_wh), np.eye(3, dtype=np.float32)
        try:
            correction = cv2.findTransformECC(
                self._bands[0], seen, identity, cv2.MOTION_HOMOGRAPHY, _ECC_CRITERIA, inside, 1
            )[1]
        except cv2.error:  # OpenCV's way of saying that the search did not converge
            return start
        corners = corners_of(size_wh)
        if not np.abs(projected(corners, correction) - corners).max() < _REACH * max(size_wh):
            return start
        refined = self._scored(bands, rough @ correction)
        return refined if refined.match > start.match - _SLACK else start

    def _scored(self, bands: Bands, pose: Homography) -> Pose:
        size_wh, board = size_of(self._mask), self._interior
        shown = in_view(pose, size_of(bands[0]), size_wh)
        correlations = []
        for template, band in zip(self._bands, bands, strict=True):
            ours, theirs = template[board], (warp_to_reference(band, pose, size_wh) * shown)[board]
            norms = np.linalg.norm(ours) * np.linalg.norm(theirs)
            correlations.append(ours @ theirs / max(norms, 1e-6))
        return Pose(pose, float(np.mean(correlations)))


def _better(*poses: Pose) -> Pose:
    return max(poses, key=lambda pose: pose.match)


def _bands(image: Image) -> Bands:
    return log_detail(image), log_detail(image, 2.5, _SHAPES_SURROUND)


def log_detail(image: Image, sigma: float = 1, surround: int = 17) -> NDArray[np.float32]:
    """(H, W) contrast with the surroundings, which brighter or dimmer light leaves unchanged."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32) + 30
    ratio = cv2.GaussianBlur(grey, (0, 0), sigma) / cv2.blur(grey, (surround, surround))
    return np.log(ratio, dtype=np.float32)


def halvings_to(size_wh: tuple[int, int], longest_side: int) -> int:
    """How often a picture must be halved for no side to exceed `longest_side`."""
    return max(0, int(np.ceil(np.log2(max(size_wh) / longest_side))))


def downsampled(image: NDArray[Any], halvings: int) -> Image:
    """`image`, halved so many times."""
    for _ in range(halvings):
        image = halved(image)
    return image


def zoom(factor: float) -> Homography:
    """From a picture's pixels to those of the picture enlarged by `factor`."""
    shift = (factor - 1) / 2
    return np.array([[factor, 0, shift], [0, factor, shift], [0, 0, 1]])


def zoomed(pose: Homography, factor: float) -> Homography:
    """The same pose between both pictures enlarged by `factor`."""
    return zoom(factor) @ pose @ zoom(1 / factor)


def warp_to_reference(
    image: NDArray[Any], pose: Homography, size_wh: tuple[int, int]
) -> NDArray[Any]:
    """A frame, resampled into the reference's pixels."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, pose, size_wh, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def in_view(pose: Homography, frame_wh: tuple[int, int], size_wh: tuple[int, int]) -> Mask:
    """The reference's pixels that the frame shows."""
    return polygon_mask(projected(corners_of(frame_wh), np.linalg.inv(pose)), size_wh)


def polygon_mask(points: NDArray[Any], size_wh: tuple[int, int]) -> Mask:
    """The inside of the polygon with these (N, 2) corners."""
    mask = np.zeros(size_wh[::-1], np.uint8)
    cv2.fillPoly(mask, [points.clip(-1e6, 1e6).round().astype(np.int32)], 1)
    return mask


def corners_of(size_wh: tuple[int, int]) -> NDArray[np.float64]:
    """A picture's corners, (4, 2), clockwise from the top left."""
    right, bottom = size_wh[0] - 1, size_wh[1] - 1
    return np.array([[0, 0], [right, 0], [right, bottom], [0, bottom]], float)


def projected(points: NDArray[Any], pose: NDArray[Any]) -> NDArray[Any]:
    """(N, 2) points after a homography."""
    moved = points @ pose[:, :2].T + pose[:, 2]
    return moved[:, :2] / moved[:, 2:]


def nearest_affine(pose: Homography, points: NDArray[Any]) -> Affine:
    """The affine transform that best follows `pose` at the (N, 2) points."""
    rows = np.column_stack([points, np.ones(len(points))])
    return np.asarray(np.linalg.lstsq(rows, projected(points, pose))[0].T, float)


def warp_boxes(boxes: Boxes, pose: Homography) -> Boxes:
    """The bounding boxes after a homography."""
    corners = projected(boxes.xyxy[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2), pose)
    corners = corners.reshape(-1, 4, 2)
    xyxy = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    return Boxes.of(xyxy, boxes.labels, boxes.confidence)
