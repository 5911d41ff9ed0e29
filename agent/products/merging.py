"""A three-way merge of a product's settings.

It serves a save from a page that shows an earlier version, and taking back one earlier change.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from agent.store.products import Product, Zone

Value = TypeVar("Value")

_TITLES = {
    "golden": "the golden board",
    "scale": "the scale",
    "outline": "the outline",
    "critical": "the critical zones",
    "false_rejects": "the sensitivity",
    "number": "the number",
    "serial_pattern": "the serial pattern",
    "view": "the view's name",
    "source": "the source",
    "view_seconds": "the wait for views",
    "panel": "the panel",
    "geometry": "the known length",
    "placements": "the pick-and-place file",
}
"""The settings that are merged whole. Thresholds go class by class, and ignore zones singly."""


@dataclass(frozen=True)
class Merged:
    """Today's product with the wanted changes."""

    product: Product
    conflicts: list[str]
    """In words, the settings that both sides changed. The product has the wanted value of each."""


def merge(base: Product, wanted: Product, today: Product) -> Merged:
    """Make the changes that lead from `base` to `wanted` on `today`, and keep all others.

    The reference is today's, as it follows from the good boards and is no setting.
    """
    conflicts = []

    def choose(title: str, was: Value, mine: Value, theirs: Value) -> Value:
        if mine == was:
            return theirs
        if theirs not in (was, mine):
            conflicts.append(title)
        return mine

    sides = base, wanted, today
    settings = {
        name: choose(title, *(getattr(side, name) for side in sides))
        for name, title in _TITLES.items()
    }
    thresholds = {
        name: choose(f"the threshold of {name}", *(side.thresholds.get(name) for side in sides))
        for name in {**base.thresholds, **today.thresholds, **wanted.thresholds}
    }
    zones = _merge_zones(base.ignore, wanted.ignore, today.ignore)
    if zones is None:
        zones = choose("the ignore zones", base.ignore, wanted.ignore, today.ignore)
    kept = {name: value for name, value in thresholds.items() if value is not None}
    return Merged(replace(today, thresholds=kept, ignore=zones, **settings), conflicts)


def _merge_zones(
    base: Sequence[Zone], wanted: Sequence[Zone], today: Sequence[Zone]
) -> tuple[Zone, ...] | None:
    """None if a zone that is to be moved is no longer there, as both sides may have moved it."""
    if today == base:
        return tuple(wanted)
    removed = set(base) - set(wanted)
    added = [zone for zone in wanted if zone not in base and zone not in today]
    if added and removed - set(today):
        return None
    return (*(zone for zone in today if zone not in removed), *added)
