"""Shadow mode and the lot, which people switch while the line runs. The audit trail keeps them."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress

from agent.store.changes import Changes


class LineSettings:
    """Holds shadow mode and the lot. The config's `shadow` counts at first, and when edited."""

    def __init__(self, changes: Changes, configured: bool, on_change: Callable[[], None]) -> None:
        self._changes = changes
        self._configured = configured
        self._on_change = on_change
        last, lot = changes.latest("shadow"), changes.latest("lot")
        self.lot: str = lot.after if lot else ""
        self.shadow: bool = last.after["shadow"] if last else False
        if configured != (last.after["configured"] if last else False):
            with suppress(sqlite3.Error):  # a station must start on a full disk too
                self._record_shadow(configured, "the config file")
            self.shadow = configured

    def set_shadow(self, shadow: bool, author: str) -> None:
        """Switch shadow mode on or off, from the next board."""
        if shadow != self.shadow:
            self._record_shadow(shadow, author)
            self.shadow = shadow
            self._on_change()

    def set_lot(self, lot: str, author: str) -> None:
        """Set the lot of the next boards, unless the PLC or a caller names another."""
        if lot != self.lot:
            self._changes.add(author, "lot", self.lot, lot)
            self.lot = lot
            self._on_change()

    def _record_shadow(self, shadow: bool, author: str) -> None:
        after = {"shadow": shadow, "configured": self._configured}
        self._changes.add(author, "shadow", {"shadow": self.shadow}, after)
