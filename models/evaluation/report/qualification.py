"""The qualification report: the bounds, the trade-off curve and a picture of every mistake."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from boards.boxes import Boxes
from boards.drawing import RED, draw_boxes
from boards.errors import DataError
from boards.images import Image, encode_image, image_size, read_image, size_of
from models.drawing import close_up, compared_views
from models.evaluation.bounds import Rate, percent, percent_up
from models.evaluation.particulars import Particulars
from models.evaluation.qualification import (
    EXCLUSIONS,
    BoardResult,
    Qualification,
    hash_or_none,
    reason_of,
)
from models.evaluation.report.plots import data_url, figure_url
from models.evaluation.trade_off import TradeOff, board_trade_off
from models.folder import Manifest
from models.inspector import Recipe

REPORT_NAME = "report.html"

_CYAN, _AMBER = (255, 230, 0), (0, 190, 255)
_SIDE, _SMALL_SIDE = 520, 300
_MANY_MISTAKES = 200
"""Beyond this many, pictures are smaller, so that a browser can still open the page."""
_CALLS_NAMED = 4


@dataclass(frozen=True)
class Subject:
    """What was qualified, so that the report can stand as a record."""

    particulars: Particulars
    manifest: Manifest
    recipe: Recipe
    golden_file: Path | None = None
    """The picture of the recipe's golden board, if it has one."""
    notes: tuple[str, ...] = ()
    """Where the boards came from, and what could not be used."""
    names: Mapping[str, str] = field(default_factory=dict)
    """By SHA-256, what people call the good boards whose files are named by their hash."""

    @property
    def taught(self) -> list[tuple[str, str | None]]:
        """The name and SHA-256 of each picture that the boards were compared with."""
        if reference := self.recipe.reference:
            taught = (one for one in reference.boards if not one.problem)
            return [(self.names.get(one.sha256, one.name), one.sha256) for one in taught]
        return [(self.golden_file.name, hash_or_none(self.golden_file))] if self.golden_file else []


def write_qualification_report(
    folder: Path, qualification: Qualification, subject: Subject
) -> Path:
    """Write one self-contained page into `folder`. An earlier one stays until this is whole."""
    mistakes = [result for result in qualification.results if result.is_mistake]
    side = _SMALL_SIDE if len(mistakes) > _MANY_MISTAKES else _SIDE
    trade_off = board_trade_off(qualification, subject.recipe)
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    templates.filters.update(percent=percent, percent_up=percent_up, calls=_calls)
    page = templates.get_template("qualification.html").stream(
        subject=subject,
        qualification=qualification,
        written=time.strftime("%Y-%m-%d %H:%M %Z"),
        software=version("fedaoi"),
        thresholds=_deciding_thresholds(qualification, subject.recipe),
        file_hash=hash_or_none,
        trade_off=trade_off,
        curve=_curve(trade_off, qualification),
        escapes=[result for result in mistakes if not result.board.is_good],
        false_rejects=[result for result in mistakes if result.board.is_good],
        defective_errors=[result for result in qualification.defective if result.is_error],
        exclusions=EXCLUSIONS,
        reason_of=reason_of,
        pictures_of=lambda result: _pictures(result, subject.recipe, side),
    )
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{REPORT_NAME}.tmp"
    try:
        page.dump(str(draft), "utf-8", "replace")
        return draft.replace(folder / REPORT_NAME)
    finally:
        draft.unlink(missing_ok=True)


def _deciding_thresholds(qualification: Qualification, recipe: Recipe) -> dict[str, float]:
    """Without those of classes that can fail no board of this product."""
    judged = next(
        one for result in qualification.results for one in result.pictures if not one.is_error
    )
    idle = recipe.reference.doubted_classes if recipe.reference else ()
    return {name: limit for name, limit in judged.inspection.thresholds.items() if name not in idle}


def _curve(trade_off: TradeOff, qualification: Qualification) -> str | None:
    """None unless there are both good and defective boards."""
    false_rejects, escapes = qualification.false_rejects, qualification.escapes
    if not (false_rejects.boards and escapes.boards):
        return None
    figure = Figure(figsize=(6.4, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(
        [_share(point.false_rejects) for point in trade_off.curve],
        [_share(point.escapes) for point in trade_off.curve],
        marker=".",
        label="other thresholds",
    )
    x, y = _share(false_rejects), _share(escapes)
    axes.errorbar(
        x,
        y,
        xerr=np.array([[0], [false_rejects.upper_bound - x]]),
        yerr=np.array([[0], [escapes.upper_bound - y]]),
        fmt="o",
        color="#c0262d",
        capsize=4,
        zorder=3,
        label="operating point, with its 95% upper bounds",
    )
    axes.set(xlabel="false rejects, of good boards", ylabel="escapes, of defective boards")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend(loc="upper right")
    return figure_url(figure)


def _share(rate: Rate) -> float:
    return rate.observed or 0.0


def _calls(boxes: Boxes) -> str:
    """The strongest calls, in words."""
    strongest = boxes[np.argsort(-boxes.confidence)[:_CALLS_NAMED]]
    named = [
        f"{label} {score:.2f}"
        for label, score in zip(strongest.labels, strongest.confidence, strict=True)
    ]
    more = len(boxes) - len(named)
    return ", ".join(named) + (f" and {more:,} more" if more else "")


def _pictures(result: BoardResult, recipe: Recipe, side: int) -> dict[str, str]:
    """By title: the whole board, then close-ups of its chief place. None if it is unreadable."""
    board, inspection = result.board, result.inspection
    try:
        image = read_image(board.image, bit_depth=recipe.file_bits)
    except DataError:
        return {}
    truth = board.boxes or _mask_boxes(board.mask, size_of(image))
    called = inspection.defects if board.is_good else inspection.near_misses
    called = called[
        np.argsort(-called.confidence, stable=True)[: None if board.is_good else _CALLS_NAMED]
    ]
    layers = [(truth, _CYAN), (called, RED if board.is_good else _AMBER)]
    views = {"": _view(image, layers, min(1.0, side / max(size_of(image))))}
    if place := (truth or called)[:1]:
        for title, view in compared_views(image, inspection, recipe).items():
            views[title] = close_up(view, place, side // 3, _CYAN if truth else layers[1][1])
    return {title: data_url(encode_image(one, quality=82), "jpeg") for title, one in views.items()}


def _view(image: Image, layers: list[tuple[Boxes, tuple[int, int, int]]], zoom: float) -> Image:
    size_wh = [max(1, round(side * zoom)) for side in size_of(image)]
    view = np.asarray(cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA), np.uint8)
    for boxes, colour in layers:
        # Drawn a little outside the box, so that the line does not hide a thin fault.
        for margin in (1, 2, 3):
            xyxy = boxes.moved(zoom).xyxy + margin * np.array([-1, -1, 1, 1])
            view = draw_boxes(view, Boxes.of(xyxy, boxes.labels), colour, captions=False)
    return view


def _mask_boxes(mask: Path | None, size_wh: tuple[int, int]) -> Boxes:
    """A box round each white patch. A mask only helps the eye, so a broken one is passed over."""
    if mask is None:
        return Boxes.of()
    try:
        white = read_image(mask, size_wh[0] / image_size(mask)[0]).max(axis=2) > 0
    except DataError:
        return Boxes.of()
    xywh = cv2.connectedComponentsWithStats(white.astype(np.uint8))[2][1:, :4]
    return Boxes.of(np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]), ["fault"] * len(xywh))
