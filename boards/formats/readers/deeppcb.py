"""DeepPCB: `X.txt` with rows of `x1 y1 x2 y2 type`, for the pair `X_test` and `X_temp`."""

from collections.abc import Iterator

from boards.formats import limits, names
from boards.formats.entries import Entry, Format, Mark, ParseError
from boards.formats.listing.tree import FileTree
from boards.formats.parsing.text import number, rows_of_numbers
from boards.formats.readers.label_file import LabelFile, LabelReader
from boards.formats.readers.sidecars import is_split_list, own_name
from boards.formats.readers.yolo_settings import is_settings

CLASSES = dict(enumerate(("open", "short", "mousebite", "spur", "copper", "pin-hole"), 1))


def recognises(file: LabelFile) -> bool:
    """Whether the file is in a `_not` folder, or named after a `_test` board."""
    name = own_name(file.name)
    if names.folder_of(file.name).lower().endswith("_not"):
        return not (is_settings(file.name) or is_split_list(file.name))
    return file.has_image(name + names.TESTED) and not file.has_image(name)


def read(labels: LabelFile) -> Iterator[Entry]:
    """The one entry of this file."""
    file, tree = labels.name, labels.tree
    folder, image = names.own_folder(file), own_name(file) + names.TESTED
    images = (f"../{folder.removesuffix('_not')}/{image}", image)
    yield Entry(Format.DEEPPCB, file, images, _marks(file, tree))


def _marks(file: str, tree: FileTree) -> Iterator[Mark]:
    for where, cells in rows_of_numbers(tree.text(file, limits.BOX_FILE_BYTES)):
        if len(cells) != 5:
            raise ParseError(f"expected x1 y1 x2 y2 type, found {len(cells)} values", where)
        left, top, right, bottom, kind = (number(cell, "each value", where) for cell in cells)
        if kind not in CLASSES:
            raise ParseError(f"the type should be 1 to {len(CLASSES)}, not {cells[4]}", where)
        yield Mark(CLASSES[int(kind)], (left, top, right, bottom), where)


READER = LabelReader(Format.DEEPPCB, (".txt",), recognises, read)
