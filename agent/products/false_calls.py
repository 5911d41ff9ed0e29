"""Finds the place where a product's false calls gather, and the boards that would best mend it."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from agent.board import Board
from agent.products.registry import ProductRegistry
from agent.store import Store
from agent.store.products import Product, Zone
from boards.boxes import Boxes, intersections
from fileio.background_loop import BackgroundLoop

LEAST_BOARDS = 3
OFFERED = 3
_RECENT_BOARDS = 200


@dataclass(frozen=True)
class FalseCallCluster:
    """A place at which several boards failed, though a technician found each of them good."""

    xyxy: Zone
    """In the golden board's pixels."""
    designator: str
    count: int
    offered: list[tuple[Board, Zone]]
    """The boards to add as good, each with the place in its own picture."""


def largest_cluster(cleared: Sequence[Board]) -> FalseCallCluster | None:
    """The place with a call on the most of these boards, if that is at least `LEAST_BOARDS`.

    Boards with no call elsewhere are offered first, since they loosen nothing else. Among those
    the most unusual come first, since a taught board covers the ones that differ less than it does.
    """
    on_golden = [board.defects_on_golden() for board in cleared]
    calls = Boxes.join(on_golden)
    # For each board, which of its calls (rows) lie on which call of any board (columns).
    overlaps = [intersections(own.xyxy, calls.xyxy) > 0 for own in on_golden]
    counts = np.sum([one.any(axis=0) for one in overlaps], axis=0)
    if not len(calls) or counts.max() < LEAST_BOARDS:
        return None
    # Of equally shared calls take the smallest, as a large one may span several places.
    centre = np.lexsort((calls.sizes_wh.prod(axis=1), -counts))[0]
    members = []
    for board, overlap in zip(cleared, overlaps, strict=True):
        if (is_there := overlap[:, centre]).any():
            call = int(np.argmax(board.defects.confidence * is_there))
            members.append(((~is_there).sum(), -board.defects.confidence[call], board, call))
    members.sort(key=lambda member: member[:2])
    *_, first, call = members[0]
    return FalseCallCluster(
        tuple(calls.xyxy[centre].round().tolist()),
        first.described_defects()[call].get("designator", ""),
        len(members),
        [(one, tuple(one.defects.xyxy[at].round().tolist())) for *_, one, at in members[:OFFERED]],
    )


class FalseCalls(BackgroundLoop):
    """Looks for a cluster among the boards that each view's live reference has failed."""

    def __init__(self, store: Store, products: ProductRegistry) -> None:
        super().__init__("false-calls", self._look)
        self._store = store
        self._products = products
        self.problem: str | None = None
        """An alarm's text, while the product on the line has a cluster."""
        self._looked_at: object = None

    def cluster(self, view: Product) -> FalseCallCluster | None:
        """The view's largest cluster. There is none once a board of it is among the good boards."""
        if not (version := self._store.references.get(view.name, view.reference)):
            return None
        cleared = {
            board.image_hash: board
            for board, is_good in self._store.labels.reviewed(view.name, version.time)
            if is_good and board.verdict == "fail" and board.reference == version.id
        }
        cluster = largest_cluster(list(cleared.values())[:_RECENT_BOARDS])
        good = {picture.sha256 for picture in self._store.good_boards.of(view.name)}
        is_mended = cluster and any(board.image_hash in good for board, _ in cluster.offered)
        return None if is_mended else cluster

    def _look(self) -> None:
        with suppress(sqlite3.Error):  # the disk alarm reports database faults
            views = self._products.live_views(self._products.active)
            added = [self._store.changes.latest("good_boards", view.name) for view in views]
            if (inputs := (self._store.labels.revision(), added, views)) != self._looked_at:
                self.problem = next(filter(None, map(self._alarm_of, views)), None)
                self._looked_at = inputs

    def _alarm_of(self, view: Product) -> str | None:
        if not (cluster := self.cluster(view)):
            return None
        return (
            f"False calls gather at one place of {view.name}, on {cluster.count} boards so far. "
            "Products offers the ones to add as good."
        )
