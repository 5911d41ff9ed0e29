"""Makes one verdict of a board's views: the worst of them."""

import time
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agent.inspection.view_result import InspectedBoard, ViewResult

_SEVERITY = {"pass": 0, "fail": 1, "error": 2, "skipped": 3}
"""Skipped ranks highest, since a board is crossed out on one side only."""


def joined(results: Sequence[ViewResult], fault: str = "") -> list[list[InspectedBoard]]:
    """Join the views. Gives each position's row with its verdict, and then its other rows.

    With a `fault`, every verdict is `error` for that reason.
    """
    if len({len(result.boards) for result in results}) > 1:
        fault = "its views are laid out with different numbers of boards"
    panel = next((result.serial for result in results if result.serial), "")
    count = max(len(result.boards) for result in results)
    boards = [
        _one_board(
            [result.boards[index] for result in results if index < len(result.boards)], fault
        )
        for index in range(count)
    ]
    repeated = Counter(rows[0].board.serial for rows in boards)
    started = max(result.capture.trigger.time for result in results)
    common = {"time": time.time(), "milliseconds": round(1000 * (time.monotonic() - started), 1)}
    panel_uid = uuid.uuid4().hex
    for rows in boards:
        first = rows[0].board
        shared = common | {"serial": first.serial, "lot": results[0].boards[0].board.lot}
        if first.position:
            stand_in = panel and f"{panel}-{first.position}"
            shared |= {"panel": panel, "panel_uid": panel_uid, "serial": first.serial or stand_in}
        rows[:] = [_changed(row, **shared) for row in rows]
        if first.serial and repeated[first.serial] > 1 and first.verdict != "skipped":
            reason = f"{repeated[first.serial]} boards of this panel carry the code {first.serial}"
            rows[0] = _changed(rows[0], verdict="error", reason=reason)
    return boards


def _one_board(views: Sequence[InspectedBoard], fault: str) -> list[InspectedBoard]:
    worst, *others = sorted(views, key=lambda view: -_SEVERITY[view.board.verdict])
    serials = list(dict.fromkeys(view.board.serial for view in views if view.board.serial))
    if len(serials) > 1:
        fault = f"its views show different serials: {' and '.join(serials)}"
    if worst.board.verdict == "skipped":
        others = [replace(view, board=view.board.skipped(worst.board.reason)) for view in others]
    elif fault and worst.board.verdict != "error":
        worst = _changed(worst, verdict="error", reason=fault)
    described = [view.board.as_view() for view in others]
    first = _changed(worst, serial=serials[0] if serials else "", other_views=described)
    return [first, *(_changed(view, part_of=first.board.uid) for view in others)]


def _changed(inspected: InspectedBoard, **fields: Any) -> InspectedBoard:
    return replace(inspected, board=replace(inspected.board, **fields))
