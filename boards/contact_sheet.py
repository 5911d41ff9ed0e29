"""One picture of labelled defects, a row for each class, so that wrong labels stand out."""

from collections import defaultdict
from collections.abc import Iterator

import cv2
import numpy as np

from boards.boxes import Boxes
from boards.dataset import Item, LabelledSet
from boards.drawing import WHITE, draw_boxes
from boards.errors import DataError
from boards.formats import names
from boards.images import Image, read_image

COLUMNS = 10
MOST_ROWS = 40
_TILE, _GAP, _HEADING, _CAPTION = 144, 6, 28, 18
_ROW = _HEADING + _TILE + _CAPTION
_BACKGROUND = (32, 32, 32)
_GREY = (190, 190, 190)
_CONTEXT = 2.5
"""How many times a defect's longer side its tile shows."""

Example = tuple[Item, Boxes]


def contact_sheet(found: LabelledSet) -> Image:
    rows = list(_rows(found))[:MOST_ROWS]
    columns = max(4, *(len(examples) for _, examples in rows))
    shape = len(rows) * _ROW + _GAP, columns * (_TILE + _GAP) + _GAP, 3
    sheet = np.full(shape, _BACKGROUND, np.uint8)
    for row, (heading, examples) in enumerate(rows):
        top = row * _ROW + _HEADING
        _write(sheet, heading, (_GAP, top - 8), 0.55, WHITE)
        for column, (item, box) in enumerate(examples):
            left = _GAP + column * (_TILE + _GAP)
            sheet[top : top + _TILE, left : left + _TILE] = _tile(item, box)
            caption = sheet[top + _TILE : top + _TILE + _CAPTION, left : left + _TILE]
            _write(caption, _shortened(names.stem(item.name)), (0, 13), 0.4, _GREY)
    return sheet


def _rows(found: LabelledSet) -> Iterator[tuple[str, list[Example]]]:
    places = defaultdict(list)
    for item in found.items:
        for at, label in enumerate(item.sample.boxes.labels):
            places[label].append((item, at))
    for name in filter(places.__contains__, found.classes):
        chosen = (places[name][at] for at in _spread(len(places[name])))
        examples = [(item, item.sample.boxes[[at]]) for item, at in chosen]
        yield f"{name} ({len(places[name]):,})", examples
    if clean := [item for item in found.items if not len(item.sample.boxes)]:
        examples = [(clean[at], Boxes.of()) for at in _spread(len(clean))]
        yield f"clean boards ({len(clean):,})", examples


def _spread(count: int) -> list[int]:
    return [round(at) for at in np.linspace(0, count - 1, min(count, COLUMNS))]


def _tile(item: Item, box: Boxes) -> Image:
    """The surroundings of a box, or with no box the whole board."""
    try:
        image = read_image(item.sample.image)
    except DataError:
        blank = np.zeros((_TILE, _TILE, 3), np.uint8)
        _write(blank, "damaged image", (8, _TILE // 2), 0.45, WHITE)
        return blank
    size_wh = np.array(item.size_wh)
    centre = box.centres_xy[0] if len(box) else size_wh / 2
    side = max(box.sizes_wh.max() * _CONTEXT, 48) if len(box) else size_wh.max()
    low = np.maximum(centre - side / 2, 0).astype(int)
    high = np.minimum(np.ceil(centre + side / 2), size_wh).astype(int)
    zoom = _TILE / max(side, *(high - low))
    width, height = np.clip(np.round((high - low) * zoom), 1, _TILE).astype(int).tolist()
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    crop = cv2.resize(
        image[low[1] : high[1], low[0] : high[0]], (width, height), None, 0, 0, method
    )
    tile = np.full((_TILE, _TILE, 3), _BACKGROUND, np.uint8)
    x, y = (_TILE - width) // 2, (_TILE - height) // 2
    tile[y : y + height, x : x + width] = crop
    shift = x - low[0] * zoom, y - low[1] * zoom
    return draw_boxes(tile, box.moved(zoom, shift), captions=False)


def _shortened(name: str) -> str:
    return name if len(name) <= 22 else f"{name[:10]}..{name[-10:]}"


def _write(
    image: Image, text: str, at_xy: tuple[int, int], size: float, colour: tuple[int, int, int]
) -> None:
    text = text.encode(errors="replace").decode()
    cv2.putText(image, text, at_xy, cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)
