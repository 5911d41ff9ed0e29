"""YOLO labels: one text file an image, with boxes, polygons or turned boxes as shares of it."""

from collections.abc import Iterator

from boards.formats import limits, names
from boards.formats.entries import Corners, Entry, Format, Mark, ParseError, around, bounds, pairs
from boards.formats.listing.tree import FileTree
from boards.formats.parsing.text import is_number, number, rows_of_numbers
from boards.formats.readers.label_file import LabelFile, LabelReader
from boards.formats.readers.sidecars import (
    is_split_list,
    own_name,
    own_names,
    sidecar_split,
    without_upload_prefix,
)
from boards.formats.readers.table_columns import is_table
from boards.formats.readers.unread import refuse_if_known
from boards.formats.readers.yolo_settings import YoloSettings, is_settings

_LARGEST_SHARE = 1.5
_TRACKED = "end in a whole number, which is taken for a track number and is not used"


def recognises(file: LabelFile) -> bool:
    """Whether a text is named after an image, has rows of boxes, or lies among labels."""
    name = own_name(file.name)
    if file.has_image(name) or any(map(file.has_image, _names_before_upload(file))):
        return True
    if is_settings(file.name) or is_split_list(file.name):
        return False
    if _looks_like_labels(file.text):
        refuse_if_known(file.name, file.text)
        return True
    return names.among_labels(file.name) and not (names.is_prose(name) or is_table(file.text))


def read(labels: LabelFile) -> Iterator[Entry]:
    """The one entry of this file."""
    file = labels.name
    settings = labels.settings.for_label(file)
    marks = _marks(file, labels.tree, settings)
    images = (*own_names(file), *_names_before_upload(labels))
    yield Entry(
        Format.YOLO, file, images, marks, split=sidecar_split(file), submitted=settings.reviewed
    )


def _names_before_upload(file: LabelFile) -> tuple[str, ...]:
    return without_upload_prefix(file.name, file.settings.from_label_studio)


def _looks_like_labels(text: str) -> bool:
    try:
        return any(
            len(row) >= 5 and all(map(is_number, row)) for _, row in rows_of_numbers(text[:1000])
        )
    except ParseError:
        return False


def _marks(file: str, tree: FileTree, settings: YoloSettings) -> Iterator[Mark]:
    text = tree.text(file, limits.BOX_FILE_BYTES)
    try:
        for where, cells in rows_of_numbers(text):
            yield _mark(cells, settings, where)
    except ParseError:
        refuse_if_known(file, text)
        raise


def _mark(cells: list[str], settings: YoloSettings, where: str) -> Mark:
    # Some scripts write the class's name, which may be several words, for its number.
    words = max(1, next((at for at, cell in enumerate(cells) if is_number(cell)), 1))
    label = _label(" ".join(cells[:words]), settings, where)
    values = [number(cell, "each position", where) for cell in cells[words:]]
    if settings.keypoints or len(values) <= 4:
        return Mark(label, _corners(values[:4], where), where, relative=True)
    if len(values) == 5:
        if not (0 <= values[4] <= 1 or (values[4] > 0 and cells[-1].isdigit())):
            cause = (
                f"the sixth column, {cells[-1]}, may be an angle; give turned boxes as 4 corners"
            )
            raise ParseError(cause, where)
    elif len(values) == 6 and cells[-1] == "1" and max(values) == 1:
        raise ParseError("this could be a triangle, or a box with a confidence and a track", where)
    elif not (len(values) == 6 and cells[-1].isdigit() and values[5] > 1):
        return Mark(label, _corners(values, where), where, relative=True)
    corners, predicted = _corners(values[:4], where), 0 < values[4] < 1
    caveats = (_TRACKED,) if cells[-1].isdigit() else ()
    return Mark(label, corners, where, relative=True, predicted=predicted, caveats=caveats)


def _label(cell: str, settings: YoloSettings, where: str) -> str:
    if not is_number(cell):
        return cell
    index = number(cell, "the class")
    if index < 0 or not index.is_integer():
        raise ParseError(f"the class should be a whole number from 0, not {cell}", where)
    if not settings.names:
        return str(int(index))
    if index not in settings.names:
        hint = "; YOLO numbers them from 0" if index == max(settings.names) + 1 else ""
        cause = f"class {cell} is not among the {len(settings.names)} in {settings.shown}{hint}"
        raise ParseError(cause, where)
    return settings.names[int(index)]


def _corners(values: list[float], where: str) -> Corners:
    if len(values) < 4:
        raise ParseError(
            f"expected class, x, y, width and height, found {len(values) + 1} values", where
        )
    largest = max(values, key=abs)
    if largest == 2 and len(values) % 3 == 1 and largest in values[6::3]:
        raise ParseError("keypoints follow the box; give their kpt_shape in data.yaml", where)
    if abs(largest) > _LARGEST_SHARE:
        raise ParseError(f"{largest:g} looks like pixels; YOLO positions run from 0 to 1", where)
    if len(values) > 5:
        return bounds(pairs(values, where), where)
    x, y, width, height = values
    if min(width, height) < 0:
        raise ParseError("the width or height is negative", where)
    return around((x, y), width, height)


READER = LabelReader(Format.YOLO, (".txt",), recognises, read)
