"""Which product a picture is of, and which of its views."""

from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase

from agent.capture.source import Capture
from agent.inspection.board_identity import path_parts, words
from agent.products.registry import ProductRegistry
from agent.store.products import Product
from boards.errors import DataError


def asked_for(capture: Capture, by_product: bool) -> str:
    """The name or number that the PLC, a caller or the picture's folder gives. It may be empty."""
    if product := capture.trigger.context.product:
        return product
    if not by_product:
        return ""
    folder, _, rest = capture.name.partition("/")
    if not rest:
        raise DataError("the picture is in no product's folder")
    return folder


def by_serial(products: ProductRegistry, serials: Callable[[], Sequence[str]]) -> Product | None:
    """The product whose pattern the serial fits, or None if no product has a pattern."""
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
    """The view that a picture is of, or None if the product takes no picture from its source.

    That is its `stated_view`, or else the next in turn. `seen` are the board's views so far.
    """
    if stated := stated_view(capture, views):
        return stated
    if wanted := _requested_view(capture, views):
        raise DataError(f"{views[0].name} has no view {wanted}")
    own = [view for view in views if view.source == capture.source]
    return next((view for view in own if view.view not in seen), own[0] if own else None)


def stated_view(capture: Capture, views: Sequence[Product]) -> Product | None:
    """The view that the trigger names, or else the source's only one, or the one in the path."""
    if wanted := _requested_view(capture, views):
        numbered = enumerate(views, 1)
        return next((view for number, view in numbered if wanted in (view.view, str(number))), None)
    own = [view for view in views if view.source == capture.source]
    if len(own) == 1:
        return own[0]
    path = words(" ".join(path_parts(capture)))
    named = [view for view in own if words(view.view) in path]
    return max(named, key=lambda view: len(view.view), default=None)


def _requested_view(capture: Capture, views: Sequence[Product]) -> str:
    return capture.trigger.context.view if not capture.source and len(views) > 1 else ""
