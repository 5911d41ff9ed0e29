"""Why a board failed: what differed at each call, by how much, and the anomaly map."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes
from models.golden.differences import LARGE_FAULT, UNKNOWN
from models.golden.geometry import zoom
from models.golden.template import CELL
from models.reference.calibration import confidence, unusualness
from models.reference.comparison import STRUCTURE
from models.reference.reference import Compared

_WHAT_DIFFERS = {
    STRUCTURE: "The shape differs from the good boards",
    "bright_line": "A thin bright mark that the good boards lack",
    "dark_line": "A thin dark mark that the good boards lack",
    "lightness": "Lighter or darker than the good boards",
    "colour": "The colour differs from the good boards",
    "hue": "A colour that the good boards lack",
}


@dataclass(frozen=True)
class Explanation:
    """Why one call fails its board."""

    text: str
    """One sentence for an operator. It holds no label, since a call may be renamed."""
    times_limit: float | None = None
    """What was measured, over its limit. None for a call that has no scale."""

    def to_json(self) -> dict[str, Any]:
        """The keys that a defect's JSON gains."""
        return {"why": self.text, "times_limit": self.times_limit and round(self.times_limit, 2)}


def explain(
    calls: Boxes, thresholds: dict[str, float], compared: Compared | None
) -> tuple[Explanation, ...]:
    """Explain each call that fails a board. `calls` have their labels from before naming."""
    if not len(calls):
        return ()
    ratios = _times_limit(compared, thresholds[UNKNOWN]) if compared else {}
    explanations = []
    for index in range(len(calls)):
        call = calls[[index]]
        cells = _cells_under(call, compared) if compared else ()
        there = {name: ratio[cells] for name, ratio in ratios.items()}
        explanations.append(_explanation(call, thresholds.get(call.labels[0]), there))
    return tuple(explanations)


def anomaly_map(compared: Compared, size_wh: tuple[int, int]) -> NDArray[np.float32]:
    """How unusual each pixel of the frame is, from 0 to 1 as a call's confidence is."""
    calibration, scores = compared.calibration, compared.scores.maps
    worst = np.max([calibration.standardised(name, cells) for name, cells in scores.items()], 0)
    cells = (confidence(worst) * compared.scores.seen).astype(np.float32)
    return np.asarray(cv2.warpPerspective(cells, compared.to_frame @ zoom(CELL), size_wh), "f")


def _explanation(
    call: Boxes, threshold: float | None, ratios: dict[str, NDArray[Any]]
) -> Explanation:
    """`ratios` has each of the reference's measures at the call, over its limit."""
    label, score = call.labels[0], float(call.confidence[0])
    # The area counts as well as the peak, or a glint on a misplaced part would explain it.
    excess = {name: np.log(one[one >= 1]).sum() for name, one in ratios.items() if (one >= 1).any()}
    if excess:
        measure = max(excess, key=excess.__getitem__)
        return _measured(_WHAT_DIFFERS[measure], float(ratios[measure].max()))
    if label == LARGE_FAULT and not ratios:
        width, height = call.sizes_wh[0]
        area = f"{width:.0f} by {height:.0f} pixels"
        return Explanation(f"An area of {area} differs from the golden board.")
    if label == UNKNOWN and not ratios:
        # A mark's confidence is its weight over the sum of its weight and the limit.
        return _measured("A mark that the golden board lacks", score / max(1 - score, 1e-6))
    if not threshold:
        return Explanation(f"It looks like a known fault, with confidence {score:.2f}.")
    against = f"confidence {score:.2f} against a limit of {threshold:.2f}"
    return Explanation(f"It looks like a known fault: {against}.", score / threshold)


def _measured(what: str, ratio: float) -> Explanation:
    over = f"{max(ratio - 1, 0.01):.0%} over" if ratio < 2 else f"{ratio:.1f} times"
    return Explanation(f"{what}: {over} the limit.", ratio)


def _times_limit(compared: Compared, threshold: float) -> dict[str, NDArray[Any]]:
    """Each measure's cells, over the score from which that measure fails a board."""
    calibration, least = compared.calibration, unusualness(threshold)
    scores = compared.scores.maps
    return {name: cells / calibration.score_at(name, least) for name, cells in scores.items()}


def _cells_under(call: Boxes, compared: Compared) -> tuple[slice, slice]:
    """With a margin, because a box is drawn tighter than the features spread its fault."""
    box = call.warped(np.linalg.inv(compared.to_frame)).xyxy[0] / CELL
    left, top, right, bottom = (box + np.array([-1, -1, 2, 2])).clip(0).astype(int)
    return slice(top, bottom), slice(left, right)
