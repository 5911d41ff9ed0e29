"""Bringing a labelled set into a station, and taking the station's labels out again."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent.config import AgentConfig
from agent.learning.model_slots import live_folder
from agent.store import Store
from agent.store.images import content_hash
from agent.store.labels import LabelledBoard
from boards.dataset import Item, LabelledSet
from boards.errors import DataError
from boards.formats import names
from boards.formats.matching.image_header import checked_size
from boards.formats.matching.joining import same_boxes
from boards.images import read_bytes
from boards.samples import Sample
from models.folder import STARTER, ModelFolder


@dataclass
class Imported:
    """What an import did, in boards."""

    added: int = 0
    already_there: int = 0
    problems: list[str] = field(default_factory=list)


def live_model(config: AgentConfig) -> ModelFolder:
    """The model on the line, found without touching a running station's records."""
    return ModelFolder.open(live_folder(config.state_dir, config.model or STARTER))


def product_scale(store: Store, config: AgentConfig) -> float | None:
    """The scale of the product on the line, which old photos most likely share."""
    scales = {product.name: product.scale for product in store.products.all()}
    return scales[store.products.active_name()] if scales else config.inspection.scale


def import_samples(
    store: Store,
    samples: Iterable[Sample],
    annotated_classes: Iterable[str],
    scale: float | None,
    author: str,
) -> Imported:
    """Copy labelled images into the station.

    Each board is saved by itself, so an import that was cut short can simply be run again.

    `annotated_classes` are the classes that the set's labellers looked for. Its boards teach
    nothing about the others, which may be on them unmarked.
    """
    result = Imported()
    looked_for = frozenset(annotated_classes) or None
    stored = {board.key: board.sample.boxes for board in store.labels.labelled()}
    for sample in samples:
        try:
            added = store.labels.import_sample(
                replace(sample, annotated_classes=looked_for, scale=scale), author
            )
        except DataError as error:
            result.problems.append(f"{error}; it is left out")
            continue
        result.added += added
        result.already_there += not added
        kept = None if added else stored.get(content_hash(read_bytes(sample.image)))
        if kept is not None and not same_boxes(kept, sample.boxes):
            result.problems.append(
                f"{sample.image.name}: the station has other boxes for it, and keeps its own"
            )
    return result


def station_labels(store: Store, classes: Iterable[str], product: str = "") -> LabelledSet:
    """Every labelled board with its latest label, but for those with calls still to confirm."""
    items, losses, waiting = [], [], []
    for board in store.labels.labelled():
        sample = board.sample
        if product and sample.group != product:
            continue
        if board.is_partial:
            waiting.append(str(board.board_id))
            continue
        if sample.golden and not sample.golden.is_file():
            losses.append(f"board {board.board_id}: its golden board {sample.golden} is missing")
            sample = replace(sample, golden=None)
        try:
            items.append(Item(sample, _file_name(board), checked_size(sample.image)))
        except DataError as error:
            losses.append(f"board {board.board_id} is left out: {error}")
    if waiting:
        losses.insert(
            0,
            f"{len(waiting):,} boards are left out, as they still have calls that wait on the "
            f"Label page: {', '.join(waiting[:10])}{', ...' * (len(waiting) > 10)}",
        )
    classes = map(store.names.current, classes)
    used = sorted({label for item in items for label in item.sample.boxes.labels})
    for name in used:
        looked_for = (item.sample.annotated_classes for item in items)
        if count := sum(own is not None and name not in own for own in looked_for):
            losses.append(
                f"{count:,} boards were labelled without looking for {name}, which the exported "
                "set cannot say; training on it takes them to have none"
            )
    return LabelledSet(tuple(items), tuple(dict.fromkeys([*classes, *used])), losses=tuple(losses))


def _file_name(board: LabelledBoard) -> str:
    """The name of the file that the board came from. A camera's frames have none."""
    stem = Path(board.source).stem if names.is_image(board.source) else f"board_{board.board_id}"
    return stem + board.sample.image.suffix
