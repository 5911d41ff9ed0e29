"""Refuses a product's settings if they would blind the station, and names those that half do."""

import statistics
from contextlib import suppress

from agent.store import Store
from agent.store.products import Outline, Product
from agent.store.search import Search
from boards.errors import DataError
from boards.images import image_size
from models.folder import Manifest
from models.inspector import RESERVED_LABELS
from models.recipe_checks import SMALLEST_DEFECT, blind_reason, unreachable_classes

_COARSE_SCALE = 0.25
_RECENT_BOARDS = 20


def labelled_sizes(store: Store, product: str) -> list[float]:
    """The size in pixels of each defect that was lately labelled on this product."""
    boxes = store.labels.recent_boxes(product)
    boxes = boxes[[label not in RESERVED_LABELS for label in boxes.labels]]
    return list((boxes.sizes_wh.prod(axis=1) ** 0.5).tolist())


def check_settings(product: Product, model: Manifest, store: Store) -> None:
    """Raise `DataError` if no defect could be seen. Each board is checked too, when it comes."""
    version = store.references.get(product.name, product.reference)
    outline = version.outline if version else ()
    check_settings_on(_picture_size(product, store), outline, product, model, store)


def check_settings_on(
    size_wh: tuple[int, int] | None,
    outline: Outline,
    product: Product,
    model: Manifest,
    store: Store,
) -> None:
    """`check_settings` for a product whose golden board and reference are not stored yet."""
    own_scale = model.scale_for(size_wh) if size_wh else model.scale
    scale = product.scale if product.scale and product.scale < own_scale else None
    if size_wh and (reason := blind_reason(size_wh, scale, product.ignore, outline)):
        raise DataError(reason)
    sizes = labelled_sizes(store, product.name)
    if scale and sizes and (usual := statistics.median(sizes)) * scale < SMALLEST_DEFECT:
        raise DataError(
            f"at scale {scale:g} this product's labelled defects, of about {usual:.0f} pixels, "
            "would be too small to see"
        )


def _picture_size(product: Product, store: Store) -> tuple[int, int] | None:
    if product.golden:
        with suppress(DataError):
            return image_size(store.images.golden_path(product.golden))
    recent = store.boards.search(
        Search(product=product.view_of or product.name, recipe=product.name), _RECENT_BOARDS
    )
    judged = (board for board in recent if board.verdict != "error")
    return next(((board.width, board.height) for board in judged if board.width), None)


def settings_warnings(product: Product, model: Manifest) -> list[str]:
    """What these settings keep the station from seeing."""
    warnings = []
    if product.scale and product.scale < min(_COARSE_SCALE, model.scale):
        least = SMALLEST_DEFECT / product.scale
        warnings.append(f"At scale {product.scale:g}, no defect under {least:.0f} pixels is seen.")
    if off := unreachable_classes(product.thresholds):
        warnings.append(f"These thresholds are too high ever to be reached: {', '.join(off)}.")
    return warnings


def settings_problem(product: Product, model: Manifest) -> str | None:
    """An alarm's text, if every class is switched off and no good boards stand in for them."""
    if product.reference or set(model.classes) - set(unreachable_classes(product.thresholds)):
        return None
    return (
        f"Every threshold of {product.name} is too high to be reached, so defective boards pass. "
        "Lower them on Products."
    )


def check_layout(today: Product, wanted: Product) -> None:
    """Raise `DataError` if a product that is set up would gain or lose its panel's layout."""
    is_set_up = wanted.golden or wanted.from_good_boards or wanted.is_drawn_on
    if is_set_up and bool(wanted.layout) != bool(today.layout):
        shown = "single boards" if today.layout else "the whole picture"
        raise DataError(
            f"{today.name} is set up on {shown}; first remove its good boards, golden board, "
            "ignore zones and known length"
        )
