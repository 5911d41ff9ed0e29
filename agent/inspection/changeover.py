"""Which product a picture is of, and which of its views."""

import re
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from agent.capture.source import Capture
from agent.inspection.products import ProductRegistry
from agent.store.products import Product
from boards.errors import DataError


def asked_for(capture: Capture, by_product: bool) -> str:
    """The name or number that the PLC, a caller or the picture's folder gives. It may be empty."""
    if capture.order and capture.order.product:
        return capture.order.product
    if not by_product:
        return ""
    folder, _, rest = capture.name.partition("/")
    if not rest:
        raise DataError("the picture is in no product's folder")
    return folder


def by_serial(products: ProductRegistry, serials: Callable[[], Sequence[str]]) -> Product | None:
    """None where no product has a pattern. Once one has, every serial must fit exactly one."""
    if not (patterned := [one for one in products.all() if one.serial_pattern]):
        return None
    if not (read := serials()):
        raise DataError("the product goes by the serial, and this board has none")
    fitting = [
        one
        for one in patterned
        if any(fnmatchcase(serial.lower(), one.serial_pattern.lower()) for serial in read)
    ]
    if len(fitting) != 1:
        names = " and ".join(one.name for one in fitting) or "no product"
        raise DataError(f"the serial {read[0]} fits the pattern of {names}")
    return fitting[0]


def choose_view(
    capture: Capture, views: Sequence[Product], seen: Collection[str]
) -> Product | None:
    """None if the product takes no picture from this source. `seen` are the board's views so far.

    Among the views of one source, the order names one; else a word in the file's path; else they
    come in turn.
    """
    wanted = capture.order.view if capture.order and not capture.source else ""
    if wanted and len(views) > 1:
        for number, view in enumerate(views, 1):
            if wanted in (view.view, str(number)):
                return view
        raise DataError(f"{views[0].name} has no view {wanted}")
    own = [view for view in views if view.source == capture.source]
    if len(own) > 1 and (capture.file or capture.data):
        path = _words(str(PurePosixPath(capture.name).with_suffix("")))
        if named := [view for view in own if _words(view.view) in path]:
            return max(named, key=lambda view: len(view.view))
    return next((view for view in own if view.view not in seen), own[0] if own else None)


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.lower()), ""])
