"""DeepPCB: `X.txt` with rows of `x1 y1 x2 y2 type`, for the pair `X_test` and `X_temp`."""

from collections.abc import Iterator

from boards.formats import limits
from boards.formats.entries import Entry, Fault, Format, Mark
from boards.formats.sidecars import own_name
from boards.formats.text import number, rows_of_numbers
from boards.formats.tree import Tree

TESTED = "_test"
TEMPLATE = "_temp"
CLASSES = dict(enumerate(("open", "short", "mousebite", "spur", "copper", "pin-hole"), 1))


def read(file: str, tree: Tree) -> Entry:
    folder = file.rpartition("/")[0].rpartition("/")[2]
    image = own_name(file) + TESTED
    images = (f"../{folder.removesuffix('_not')}/{image}", image)
    return Entry(Format.DEEPPCB, file, images, _marks(file, tree))


def _marks(file: str, tree: Tree) -> Iterator[Mark]:
    for where, cells in rows_of_numbers(tree.text(file, limits.BOX_FILE_BYTES)):
        if len(cells) != 5:
            raise Fault(f"expected x1 y1 x2 y2 type, found {len(cells)} values", where)
        left, top, right, bottom, kind = (number(cell, "each value", where) for cell in cells)
        if kind not in CLASSES:
            raise Fault(f"the type should be 1 to {len(CLASSES)}, not {cells[4]}", where)
        yield Mark(CLASSES[int(kind)], (left, top, right, bottom), where)
