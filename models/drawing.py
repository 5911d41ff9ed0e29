"""A result as a picture: the board with its calls, and each call beside a good board."""

import textwrap
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes
from boards.drawing import RED, WHITE, draw_boxes, draw_text
from boards.images import Image, size_of
from models.inspector import UNKNOWN, Inspection
from models.recipe import Recipe

_TILE, _GAP, _LINE = 200, 8, 20
_LETTERS = 38
_TEXT_WIDTH = 340
_MOST_ROWS = 12
_BACKGROUND = (41, 35, 28)


def draw_inspection(image: Image, inspection: Inspection, heat_map: bool = False) -> Image:
    """Draw the numbered calls on a copy of the picture that was inspected.

    With `heat_map`, and if the recipe had a reference, they are drawn over the anomaly map.
    """
    if heat_map and (scores := inspection.anomaly_map) is not None:
        image = draw_heat_map(image, scores, inspection.thresholds[UNKNOWN])
    return draw_boxes(image, replace(inspection.defects, labels=_numbered(inspection)))


def draw_explanations(image: Image, inspection: Inspection, recipe: Recipe) -> Image | None:
    """Draw a row for each of the strongest calls, or give None for a board with no call.

    A row has the place, the same place on the good board, its heat map, and why it fails.
    """
    calls, names, rows = inspection.defects, _numbered(inspection), []
    views = compared_views(image, inspection, recipe) if len(calls) else {}
    for index in sorted(np.argsort(-calls.confidence)[:_MOST_ROWS]):
        tiles = [_titled(close_up(view, calls[[index]]), title) for title, view in views.items()]
        why = textwrap.wrap(inspection.explanations[index].text, _LETTERS)
        rows.append(np.hstack([*tiles, _paragraph([names[index], *why], len(tiles[0]))]))
    return np.vstack(rows) if rows else None


def compared_views(image: Image, inspection: Inspection, recipe: Recipe) -> dict[str, Image]:
    """By title: the picture, and the good board and heat map where there are any, all aligned."""
    views, golden = {"This board": image}, recipe.golden.image if recipe.golden else None
    good = recipe.reference.golden_picture() if recipe.reference else golden
    if good is not None and inspection.pose is not None:
        laid: Any = cv2.warpPerspective(good, inspection.pose, size_of(image))
        views["Good board"] = laid
    if (scores := inspection.anomaly_map) is not None:
        views["Heat map"] = draw_heat_map(image, scores, inspection.thresholds[UNKNOWN])
    return views


def draw_heat_map(image: Image, scores: NDArray[np.float32], threshold: float) -> Image:
    """The picture in grey, tinted blue where it nears the limit, and yellow to red beyond it."""
    steps, knots = np.linspace(0, 1, 256), [threshold / 2, threshold, 1]
    levels = cv2.convertScaleAbs(scores, alpha=255)
    shades = cv2.LUT(levels, np.interp(steps, knots, [40, 160, 240]).astype(np.uint8))
    opacity = cv2.LUT(levels, np.interp(steps, knots, [0, 0.55, 0.55]).astype(np.float32))
    grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    tinted = cv2.blendLinear(
        cv2.applyColorMap(shades, cv2.COLORMAP_TURBO), grey, opacity, 1 - opacity
    )
    return np.asarray(tinted, np.uint8)


def close_up(
    image: Image, box: Boxes, side: int = _TILE, colour: tuple[int, int, int] = RED
) -> Image:
    """A square around one box, with the box outlined."""
    reach = 0.75 * float(box.sizes_wh.max()) + 24
    left, top = (box.centres_xy[0] - reach).tolist()
    factor = side / 2 / reach
    affine = np.array([[factor, 0, -left * factor], [0, factor, -top * factor]])
    if factor < 1:  # warping alone would alias
        image = np.asarray(cv2.resize(image, None, None, factor, factor, cv2.INTER_AREA), np.uint8)
    sampling = np.column_stack([np.eye(2) * max(factor, 1), affine[:, 2]])
    tile: Any = cv2.warpAffine(image, sampling, (side, side), flags=cv2.INTER_CUBIC)
    return draw_boxes(tile, box.warped(affine), colour, captions=False)


def _numbered(inspection: Inspection) -> tuple[str, ...]:
    return tuple(f"{number}. {label}" for number, label in enumerate(inspection.defects.labels, 1))


def _titled(tile: Image, title: str) -> Image:
    borders = _LINE + _GAP, _GAP, _GAP, 0
    titled: Any = cv2.copyMakeBorder(tile, *borders, cv2.BORDER_CONSTANT, value=_BACKGROUND)
    draw_text(titled, title, (_GAP, _LINE), WHITE)
    return titled


def _paragraph(lines: list[str], height: int) -> Image:
    canvas = np.full((height, _TEXT_WIDTH, 3), _BACKGROUND, np.uint8)
    for number, line in enumerate(lines):
        draw_text(canvas, line, (2 * _GAP, (number + 2) * _LINE + _GAP // 2), WHITE)
    return canvas
