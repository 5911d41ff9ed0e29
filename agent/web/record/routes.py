"""All that is known of a serial or a lot."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from agent.board import Board
from agent.store import Store
from agent.store.search import Search
from agent.web.common.dependencies import StoreDep
from agent.web.common.findings import finding_on
from agent.web.common.parameters import Text
from agent.web.record.answers import TraceRecord
from boards.errors import DataError

router = APIRouter(tags=["evidence"])


_PAGE = 500


@router.get("/record", response_model=TraceRecord)
def record(
    store: StoreDep,
    serial: Annotated[str, Query(max_length=200, description="A board's or a panel's")] = "",
    lot: Text = "",
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> dict[str, Any]:
    """Each verdict with its views and labels, newest first, and the versions that made them."""
    if bool(serial) == bool(lot):
        raise DataError("give either a serial or a lot")
    if lot:
        boards = store.boards.search(Search(lot=lot), _PAGE + 1, offset)
    else:
        boards = store.boards.of_serial(serial, offset + _PAGE + 1)[offset:]
    if not (boards or offset):
        raise HTTPException(404, f"No board has the {'lot' if lot else 'serial'} {lot or serial}.")
    views = [store.boards.views_of(board) for board in boards[:_PAGE]]
    versions = {one.recipe_version for rows in views for one in rows if one.recipe_version}
    changes = filter(None, map(store.changes.get, sorted(versions)))
    return {
        "verdicts": [[_in_full(store, one) for one in rows] for rows in views],
        "more": len(boards) > _PAGE,
        "recipes": list(map(asdict, changes)),
        "totals": store.quality.totals(lot=lot) if lot else None,
    }


def _in_full(store: Store, board: Board) -> dict[str, Any]:
    assert board.id is not None
    standing = store.labels.history(board.id)
    revisions = {label.revision for label in standing}
    return board.to_json() | {
        "image_sha256": board.image_hash,
        "labels": [
            label.to_json() | {"undone": not label.undo and label.revision not in revisions}
            for label in store.labels.log(board.id)
        ],
        "labelled": standing[0].boxes.to_json() if standing else [],
        "finding": finding_on(store, board),
        "acknowledged": store.alerts.acknowledgement(board.id),
    }
