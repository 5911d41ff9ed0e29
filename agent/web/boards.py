"""Finding stored boards, their images, and the CSV export."""

import csv
import io
import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import FiniteFloat

from agent.store.search import Search
from agent.web.dependencies import ModelDep, StoreDep
from agent.web.parameters import BoardDep, Side
from agent.web.pictures import picture_response

router = APIRouter(tags=["boards"])

UnixTime = Annotated[FiniteFloat | None, Query(description="Seconds since 1970")]

_CSV_COLUMNS = (
    *("id", "time", "serial", "source", "product", "verdict", "reason", "defects", "classes"),
    *("model", "thresholds", "golden", "shadow", "milliseconds", "decision", "labelled_by", "note"),
    "reference",
)


async def _search(
    serial: Annotated[str, Query(max_length=200, description="The start of a serial")] = "",
    verdict: Literal["", "pass", "fail", "error", "imported"] = "",
    product: str = "",
    label: Annotated[str, Query(description="A class that the model called")] = "",
    since: UnixTime = None,
    until: UnixTime = None,
) -> Search:
    return Search(serial.strip(), verdict, product, label, since, until)


SearchDep = Annotated[Search, Depends(_search)]


@router.get("/boards")
def search_boards(
    store: StoreDep,
    search: SearchDep,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> dict[str, Any]:
    """Newest first; a search by serial is in falling order of serial."""
    found = store.boards.search(search, limit + 1, offset)
    author = store.labels.author
    boards = [board.to_json() | {"labelled_by": author(board.revision)} for board in found[:limit]]
    return {"boards": boards, "more": len(found) > limit}


@router.get("/boards.csv", response_class=Response)
def export_boards(store: StoreDep, search: SearchDep) -> Response:
    """Every match of a search as CSV, with each board's latest label."""
    headers = {"Content-Disposition": 'attachment; filename="boards.csv"'}
    lines = _csv_text(store.boards.export(search))
    return StreamingResponse(lines, media_type="text/csv", headers=headers)


@router.get("/boards/{board_id}")
def get_board(store: StoreDep, model: ModelDep, board: BoardDep) -> dict[str, Any]:
    """A board with its labels, newest first."""
    assert board.id is not None
    labels = store.labels.history(board.id)
    return board.to_json() | {
        "revision": labels[0].revision if labels else 0,
        "labels": [label.to_json() for label in labels],
        "acknowledged": store.alerts.acknowledgement(board.id),
        "classes": model.classes,
    }


@router.get("/boards/{board_id}/image", response_class=Response)
def board_image(store: StoreDep, board: BoardDep, side: Side = None) -> Response:
    """The image that was inspected, as a JPEG."""
    return picture_response(store.images.path(board.image) if board.image else None, side)


@router.get("/boards/{board_id}/golden", response_class=Response)
def board_golden(store: StoreDep, board: BoardDep) -> Response:
    """The golden board that this verdict was made with."""
    path = store.images.golden_path(board.golden) if board.golden else None
    return picture_response(path, None)


def as_text(cell: object) -> object:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell


def _csv_text(rows: Iterable[sqlite3.Row]) -> Iterator[str]:
    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel does not read the file as UTF-8
    # Quoting all text keeps it in one cell where the spreadsheet splits on semicolons instead.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_CSV_COLUMNS)
    for row in rows:
        cells = _csv_cells(row)
        writer.writerow([as_text(cells[column]) for column in _CSV_COLUMNS])
        if text.tell() > 64_000:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _csv_cells(row: sqlite3.Row) -> dict[str, Any]:
    classes = Counter(defect["label"] for defect in json.loads(row["defects"]))
    decisions = {None: "", "[]": "pass"}
    return dict(row) | {
        "time": datetime.fromtimestamp(row["time"]).astimezone().isoformat(timespec="seconds"),
        "defects": classes.total(),
        "classes": " ".join(f"{name}:{count}" for name, count in classes.items()),
        "decision": decisions.get(row["label_boxes"], "fail"),
        "labelled_by": row["label_author"],
        "note": row["label_note"],
    }
