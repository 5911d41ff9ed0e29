"""YOLO labels: one text file an image, with boxes, polygons or turned boxes as shares of it."""

from collections.abc import Iterator

from boards.formats import limits
from boards.formats.entries import Corners, Entry, Fault, Format, Mark, around, bounds, pairs
from boards.formats.sidecars import own_names, sidecar_split
from boards.formats.text import is_number, number, rows_of_numbers
from boards.formats.tree import Tree
from boards.formats.yolo_settings import Settings

_LARGEST_SHARE = 1.5


def read(file: str, tree: Tree, settings: Settings) -> Entry:
    marks = _marks(file, tree, settings)
    split = sidecar_split(file)
    return Entry(Format.YOLO, file, own_names(file), marks, split=split)


def looks_like_labels(text: str) -> bool:
    try:
        return any(
            len(row) >= 5 and all(map(is_number, row)) for _, row in rows_of_numbers(text[:1000])
        )
    except Fault:
        return False


def _marks(file: str, tree: Tree, settings: Settings) -> Iterator[Mark]:
    for where, cells in rows_of_numbers(tree.text(file, limits.BOX_FILE_BYTES)):
        # Some scripts write the class's name, which may be several words, for its number.
        words = max(1, next((at for at, cell in enumerate(cells) if is_number(cell)), 1))
        label = _label(" ".join(cells[:words]), settings, where)
        values = [number(cell, "each position", where) for cell in cells[words:]]
        corners = _corners(values[:4] if settings.keypoints else values, where)
        yield Mark(label, corners, where, relative=True)


def _label(cell: str, settings: Settings, where: str) -> str:
    if not is_number(cell):
        return cell
    index = number(cell, "the class")
    if index < 0 or not index.is_integer():
        raise Fault(f"the class should be a whole number from 0, not {cell}", where)
    if not settings.names:
        return str(int(index))
    if index not in settings.names:
        raise Fault(
            f"class {cell} is not among the {len(settings.names)} in {settings.shown}", where
        )
    return settings.names[int(index)]


def _corners(values: list[float], where: str) -> Corners:
    if len(values) < 4:
        raise Fault(
            f"expected class, x, y, width and height, found {len(values) + 1} values", where
        )
    largest = max(values, key=abs)
    if abs(largest) > _LARGEST_SHARE:
        raise Fault(f"{largest:g} looks like pixels; YOLO positions run from 0 to 1", where)
    if len(values) > 5:
        return bounds(pairs(values, where), where)
    x, y, width, height = values[:4]  # A fifth value is a prediction's confidence.
    if min(width, height) < 0:
        raise Fault("the width or height is negative", where)
    return around((x, y), width, height)
