"""Taking one change back, or restoring the state around it, for each kind of change."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from agent.learning.service import Learning
from agent.products.restoration import Restoration
from agent.products.versions import BeforeOrAfter, plan_restore, plan_undo
from agent.station import Station
from agent.store.changes import Change, PlannedChange
from boards.errors import DataError


@dataclass(frozen=True)
class Plan:
    """What going back would change and mean, and the function that does it."""

    steps: list[PlannedChange]
    carry_out: Callable[[], object]
    consequences: list[str] = field(default_factory=list)

    @property
    def fingerprint(self) -> str:
        """A hash of the steps, with which a caller can insist on the plan that it was shown."""
        return hashlib.sha256(json.dumps(self.steps, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Planner:
    """Makes plans for one person. Each method raises `DataError` for what cannot be done."""

    station: Station
    learning: Learning
    author: str

    def undo(self, change: Change) -> Plan:
        """Take back this change alone. What was changed later stays."""
        station = self.station
        if change.kind == "product":
            manifest = station.model.folder.manifest
            return self._of(
                plan_undo(station.store, station.products, manifest, change, self.author)
            )
        if change.kind != "name" and self._today(change) != _value(change, "after"):
            raise DataError("This has been changed again since. Restore the value that you want.")
        return self.restore(change, "before")

    def restore(self, change: Change, state: BeforeOrAfter) -> Plan:
        """Make its subject as it was just before or after this change."""
        station, by, value = self.station, self.author, _value(change, state)
        if value is None:
            raise DataError(f"there was none {state} this change")
        if change.kind == "product":
            return self._of(plan_restore(station.store, station.products, change, state, by))
        if change.kind == "name" and state == "before":
            step = PlannedChange("name", change.subject, change.after, change.before)
            return Plan([step], partial(station.vocabulary.take_back, change, by))
        today = self._today(change)
        steps = [PlannedChange(change.kind, change.subject, today, value)] if today != value else []
        match change.kind:
            case "active":
                return Plan(steps, partial(station.pipeline.switch_product, value, by))
            case "lot":
                return Plan(steps, partial(station.line.set_lot, value, by))
            case "shadow":
                rejected = "No board" if value["shadow"] else "Each board that does not pass"
                switch = partial(station.line.set_shadow, value["shadow"], by)
                return Plan(steps, switch, [f"{rejected} will be rejected."])
            case "model":
                restore = partial(self.learning.restore, station.store.models.open(value), by)
                return Plan(steps, restore, ["The model is then pinned."])
        raise DataError("this kind of change cannot be restored by itself")

    def _of(self, restoration: Restoration) -> Plan:
        apply = partial(restoration.apply, self.station.teacher, self.author)
        return Plan(list(restoration.steps()), apply, list(restoration.consequences()))

    def _today(self, change: Change) -> Any:
        return _value(self.station.store.changes.latest(change.kind, change.subject) or change)


def _value(change: Change, state: BeforeOrAfter = "after") -> Any:
    """One side of a change. Of shadow mode, what the config said at the time is left out."""
    value = getattr(change, state)
    return {"shadow": value["shadow"]} if change.kind == "shadow" else value
