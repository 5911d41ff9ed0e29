"""Putting the report together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from jinja2 import Environment, FileSystemLoader

from boards.boxes import Boxes
from boards.drawing import draw_boxes
from boards.images import encode_image, read_image
from boards.samples import Sample
from models.evaluation.metrics import BoardDetections, summarise
from models.evaluation.mistakes import called, confusion_matrix, match_loosely, rates_per_board
from models.evaluation.report import plots
from models.evaluation.samples import outcome_of
from models.folder import Manifest
from models.inspector import Inspection

_PICTURES = 18
_PICTURE_SIDE = 200


@dataclass(frozen=True)
class _Mistake:
    image: Path
    box: Boxes
    score: float

    @property
    def picture(self) -> str:
        reach = float(self.box.sizes_wh.max()) * 1.3 + 8
        zoom = _PICTURE_SIDE / 2 / reach
        affine = np.column_stack([np.eye(2) * zoom, (reach - self.box.centres_xy[0]) * zoom])
        crop = cv2.warpAffine(read_image(self.image), affine, (_PICTURE_SIDE, _PICTURE_SIDE))
        drawn = draw_boxes(np.asarray(crop, np.uint8), self.box.warped(affine), captions=False)
        return plots.data_url(encode_image(drawn), "jpeg")


def write_report(
    folder: Path, manifest: Manifest, results: Sequence[tuple[Sample, Inspection]]
) -> Path:
    """Write an evaluation as one HTML file that holds its own charts and pictures."""
    outcomes = [outcome_of(*pair) for pair in results]
    thresholds = results[0][1].thresholds or manifest.thresholds
    summary = summarise(outcomes, thresholds)
    classes = list(dict.fromkeys([*manifest.classes, *summary["classes"]]))
    matrix = confusion_matrix(outcomes, classes, thresholds)
    escapes: list[_Mistake] = []
    false_calls: list[_Mistake] = []
    for (sample, inspection), outcome in zip(results, outcomes, strict=True):
        if inspection.verdict != "error":
            calls = called(outcome.found, thresholds)
            escapes += _escapes(sample, outcome, calls)
            false_calls += [
                _Mistake(sample.image, calls[[row]], float(calls.confidence[row]))
                for row in np.flatnonzero(match_loosely(calls, outcome.truth) < 0)
            ]
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    page = templates.get_template("report.html").render(
        manifest=manifest,
        summary=summary,
        thresholds=thresholds,
        boards=len(results),
        **rates_per_board(results),
        confusion=plots.confusion_plot(matrix, classes),
        precision_recall=plots.precision_recall_plot(outcomes, list(summary["classes"])),
        trade_off=plots.trade_off_plot(outcomes),
        escapes=sorted(escapes, key=lambda mistake: mistake.score)[:_PICTURES],
        false_calls=sorted(false_calls, key=lambda mistake: -mistake.score)[:_PICTURES],
        errors=[(s.image.name, i.reason) for s, i in results if i.verdict == "error"],
    )
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / "report.html").write_text(page, "utf-8", errors="replace")
    return path


def _escapes(sample: Sample, outcome: BoardDetections, calls: Boxes) -> list[_Mistake]:
    caught = set(match_loosely(calls, outcome.truth).tolist())
    nearest = match_loosely(outcome.found, outcome.truth)
    return [
        _Mistake(
            sample.image,
            outcome.truth[[row]],
            float(outcome.found.confidence[nearest == row].max(initial=0)),
        )
        for row in range(len(outcome.truth))
        if row not in caught
    ]
