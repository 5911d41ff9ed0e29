"""One board's defects against a reference: named, large and unknown, each fault only once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from boards.boxes import Boxes, areas, intersections
from boards.images import Image, size_of
from models.golden.alignment import Affine
from models.golden.differences import UNKNOWN, explained, large_faults
from models.reference.calibration import standardised_of
from models.reference.canvas import Canvas
from models.reference.envelope import CELL
from models.reference.reference import Compared, Reference
from models.reference.regions import unusual_places
from models.reference.registration import Homography, nearest_affine, warp_boxes, zoom

Detect = Callable[[Image, Image], Boxes]
"""From a frame and the golden board laid over it to the detector's calls."""

_HINT = 1.5
"""How far under its limit a place may score and still bear out a call."""


@dataclass(frozen=True, eq=False)
class Scaled:
    """A frame at some scale."""

    image: Image
    scale: float


@dataclass(frozen=True, eq=False)
class Findings:
    """All that was found on one board, before thresholds and ignore zones make the verdict."""

    boxes: Boxes
    """In the full-size frame's pixels, near misses included."""
    to_frame: Affine | None = None
    anomaly_score: float | None = None


def named_calls(
    canvas: Canvas, pose: Homography, frame: Scaled, detected: Scaled, detect: Detect
) -> tuple[Boxes, Image]:
    """The calls on the board, at full size, and the golden board at the detector's scale.

    `pose` belongs to `frame`, and `detected` is the same picture at the detector's scale.
    """
    golden = canvas.laid_over(frame.image, pose)
    if golden.shape != detected.image.shape:
        method = cv2.INTER_AREA if detected.scale < frame.scale else cv2.INTER_LINEAR
        golden = np.asarray(
            cv2.resize(golden, size_of(detected.image), interpolation=method), np.uint8
        )
    calls = detect(detected.image, golden).moved(1 / detected.scale)
    on_canvas = warp_boxes(calls.moved(frame.scale), np.linalg.inv(pose))
    corners = on_canvas.clipped(size_of(canvas.board)).xyxy.astype(int)
    on_board = [canvas.board[top:bottom, left:right].any() for left, top, right, bottom in corners]
    return calls[on_board], golden


def at_full_size(pose: Homography, scale: float) -> Homography:
    """A pose between pictures at `scale`, as one between the full-size pictures."""
    return zoom(1 / scale) @ pose @ zoom(scale)


def no_findings(reference: Reference, pose: Homography) -> Findings:
    """For a board that `Reference.clear` has cleared at this pose."""
    to_frame = nearest_affine(at_full_size(pose, reference.scale), np.array(reference.outline))
    return Findings(Boxes.of(), to_frame, anomaly_score=0.0)


def findings_of(
    reference: Reference,
    compared: Compared,
    named: tuple[Boxes, Image],
    detected: Scaled,
    thresholds: Mapping[str, float],
) -> Findings:
    """`named` is from `named_calls`. `thresholds` has the classes' and that of `unknown`."""
    known, (calls, golden) = reference.knowledge, named
    pose = at_full_size(compared.pose, reference.scale)
    limit = standardised_of(thresholds[UNKNOWN])

    def places(least: float) -> Boxes:
        found = unusual_places(compared.maps, least).moved(shift_xy=known.canvas.origin_xy)
        return warp_boxes(found.moved(1 / reference.scale), pose)

    unusual = places(limit)
    failing = unusual[unusual.confidence >= thresholds[UNKNOWN]]
    hints = places(limit - _HINT) if _worst(compared) >= limit - _HINT else Boxes.of()
    borne_out = intersections(calls.xyxy, hints.xyxy).sum(axis=1) > 0
    on_canvas = warp_boxes(calls, np.linalg.inv(pose))
    calls = calls[known.known_calls.believed(on_canvas, thresholds, borne_out)]
    large = Boxes.of()
    if len(failing):
        large = large_faults(detected.image, golden).moved(1 / detected.scale)
        # Good boards may differ from their median over a large area, so it must be unusual too.
        shared = intersections(large.xyxy, failing.xyxy).sum(axis=1)
        large = large[shared > 0.5 * areas(large.xyxy)]
    called = calls[calls.confidence >= np.array([thresholds[label] for label in calls.labels])]
    unexplained = unusual[
        ~explained(unusual, Boxes.join([large, called]), 2 * CELL / reference.scale)
    ]
    return Findings(
        Boxes.join([large, calls, unexplained]),
        nearest_affine(pose, np.array(reference.outline)),
        float(unusual.confidence.max()),
    )


def _worst(compared: Compared) -> float:
    return max(float(cells.max()) for cells in compared.maps.values())
