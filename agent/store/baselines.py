"""The last proved settings of each view whose saved settings still wait for their proof."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, replace

from agent.store.products import Product
from service.database import Database

_JUDGING = (
    *("golden", "from_good_boards", "reference", "outline"),
    *("scale", "thresholds", "ignore", "critical", "false_rejects"),
    *("panel", "geometry"),
)
"""The settings that decide a verdict, and those that fit only one golden board and so must change
with it. Any other takes effect as soon as it is saved."""
_OF_A_VIEW = ("view", "source", "view_seconds", "placements")
"""The settings that wait too if they come with an import, as they go with its set of views."""


@dataclass(frozen=True)
class Baseline:
    """What a view's saved settings are compared with, and what inspects it meanwhile."""

    settings: Product
    is_stopped: bool = False
    """The view has been untaught since, so its boards get `error` until the proof is through."""
    is_imported: bool = False
    """It waits with an import or with a view's removal. A view that is to go still inspects."""
    is_added: bool = False
    """The line has no such view until the import is proved."""
    is_removed: bool = False
    """A person removed the view. It is kept only to prove the settings that a restore brings."""

    @property
    def _waiting(self) -> tuple[str, ...]:
        return _JUDGING + _OF_A_VIEW if self.is_imported else _JUDGING

    def differs_from(self, saved: Product) -> bool:
        """Whether the saved settings could give another verdict."""
        return any(getattr(saved, name) != getattr(self.settings, name) for name in self._waiting)

    def restored(self, saved: Product) -> Product:
        """The saved view, with the proved settings in place of those that wait."""
        proved = {name: getattr(self.settings, name) for name in (*self._waiting, "version")}
        return replace(saved, **proved)

    def live(self, saved: Product) -> Product:
        """The settings that inspect the view now. One that is added belongs to no product yet."""
        if self.is_added:
            return replace(saved, view_of="")
        view = self.restored(saved)
        untaught = replace(view, from_good_boards=True, reference=None, golden=None)
        return untaught if self.is_stopped else view


def read_baselines(database: Database) -> dict[str, Baseline]:
    """All baselines, by the name of their view."""
    return {
        name: Baseline(
            replace(Product.from_snapshot(json.loads(text)), version=at), *map(bool, flags)
        )
        for name, text, at, *flags in database.read("SELECT * FROM baselines")
    }


def set_baselines(connection: sqlite3.Connection, baselines: Mapping[str, Baseline]) -> None:
    """Make these all the baselines, as part of a larger transaction."""
    connection.execute("DELETE FROM baselines")
    connection.executemany(
        "INSERT INTO baselines VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            (
                *(name, json.dumps(one.settings.snapshot()), one.settings.version),
                *(one.is_stopped, one.is_imported, one.is_added, one.is_removed),
            )
            for name, one in baselines.items()
        ],
    )
