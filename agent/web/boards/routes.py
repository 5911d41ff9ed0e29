"""Finding stored boards, their images, and the CSV export."""

import csv
import io
import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import FiniteFloat

from agent.capture import serials
from agent.labelling.decisions import outcome
from agent.store import Store
from agent.store.boards import board_from_row
from agent.store.search import Search
from agent.web.boards.answers import BoardInFull, FoundBoards, Scanned
from agent.web.common.dependencies import ConfigDep, ProductsDep, StoreDep, VocabularyDep
from agent.web.common.findings import finding_on
from agent.web.common.parameters import BoardDep, LongestSide, Text
from agent.web.common.pictures import picture_response
from service.answers import Csv, Jpeg

router = APIRouter(tags=["boards"])

UnixTime = Annotated[FiniteFloat | None, Query(description="Seconds since 1970")]

_CSV_COLUMNS = (
    *("id", "time", "serial", "source", "product", "verdict", "reason", "defects", "classes"),
    *("model", "thresholds", "golden", "shadow", "milliseconds", "decision", "labelled_by", "note"),
    *("reference", "recipe_version", "lot", "panel", "position", "labelled_classes", "places"),
    *("classifier", "anomaly_score", "light", "focus", "centre_x", "centre_y"),
)


def _search(
    store: StoreDep,
    products: ProductsDep,
    serial: Annotated[str, Query(max_length=200, description="The start of a serial")] = "",
    verdict: Literal["", "pass", "fail", "error", "skipped", "imported"] = "",
    product: str = "",
    label: Annotated[str, Query(description="A class that was called or labelled")] = "",
    since: UnixTime = None,
    until: UnixTime = None,
    lot: Text = "",
    recipe: Annotated[str, Query(description="Only the pictures of this product or view")] = "",
) -> Search:
    if view := products.find(recipe):
        product = view.view_of or view.name
    names = tuple(store.names.spellings(label)) if label else ()
    return Search(serial.strip(), verdict, product, names, since, until, lot.strip(), recipe)


SearchDep = Annotated[Search, Depends(_search)]


@router.get("/boards", response_model=FoundBoards)
def search_boards(
    store: StoreDep,
    search: SearchDep,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> dict[str, Any]:
    """Search the boards. They come newest first, or by falling serial in a search by serial."""
    found = store.boards.search(search, limit + 1, offset)
    boards = [
        board.to_json()
        | {"labelled_by": store.labels.author(board.revision), "finding": finding_on(store, board)}
        for board in found[:limit]
    ]
    return {"boards": boards, "more": len(found) > limit}


@router.get("/boards.csv", response_class=Csv)
def export_boards(store: StoreDep, search: SearchDep) -> Response:
    """Every match of a search as CSV, with each board's latest label."""
    headers = {"Content-Disposition": 'attachment; filename="boards.csv"'}
    lines = _csv_text(store, store.boards.export(search))
    return StreamingResponse(lines, media_type="text/csv", headers=headers)


@router.get("/scan", response_model=Scanned)
def scanned_board(config: ConfigDep, store: StoreDep, code: Text) -> dict[str, Any]:
    """The newest board that a hand scanner's code stands for; of a panel, its worst board."""
    if found := _scanned(store, config.serial.barcode_pattern, code):
        return found
    raise HTTPException(404, f"No board has the serial {serials.tidy(code)}.")


@router.get("/scan/known")
def is_known_code(config: ConfigDep, store: StoreDep, code: Text) -> bool:
    """Whether a code stands for a board. Pages ask this to tell a slow scanner from typing."""
    return _scanned(store, config.serial.barcode_pattern, code) is not None


def _scanned(store: Store, pattern: re.Pattern[str] | None, code: str) -> dict[str, Any] | None:
    for serial in (serials.from_code(code, pattern), serials.tidy(code)):
        if serial and (found := store.boards.of_serial(serial, 1)):
            return {"serial": serial, "board": found[0].id}
    return None


@router.get("/boards/{board_id}", response_model=BoardInFull)
def get_board(store: StoreDep, vocabulary: VocabularyDep, board: BoardDep) -> dict[str, Any]:
    """A board with its labels, newest first."""
    assert board.id is not None
    labels = store.labels.history(board.id)
    return board.to_json() | {
        "revision": labels[0].revision if labels else 0,
        "labels": [label.to_json() for label in labels],
        "finding": finding_on(store, board),
        "acknowledged": store.alerts.acknowledgement(board.id),
        "classes": vocabulary.offered(),
        "renamed": store.names.successors
        and {name: store.names.current(name) for name in store.names.successors},
        "views": [
            {"id": one.id, "view": one.view, "verdict": one.verdict}
            for one in store.boards.views_of(board)
            if one.view
        ],
    }


@router.get("/boards/{board_id}/image", response_class=Jpeg)
def board_image(store: StoreDep, board: BoardDep, side: LongestSide = None) -> Response:
    """The image that was inspected, as a JPEG."""
    return picture_response(store.images.path(board.image) if board.image else None, side)


@router.get("/boards/{board_id}/golden", response_class=Jpeg)
def board_golden(store: StoreDep, board: BoardDep) -> Response:
    """The golden board that this verdict was made with."""
    path = store.images.golden_path(board.golden) if board.golden else None
    return picture_response(path, None)


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell


def _csv_text(store: Store, rows: Iterable[sqlite3.Row]) -> Iterator[str]:
    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel does not read the file as UTF-8
    # Quoting all text keeps it in one cell where the spreadsheet splits on semicolons instead.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_CSV_COLUMNS)
    for row in rows:
        cells = _csv_cells(store, row)
        writer.writerow([as_text(cells[column]) for column in _CSV_COLUMNS])
        if text.tell() > 64_000:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _csv_cells(store: Store, row: sqlite3.Row) -> dict[str, Any]:
    defects, labelled = json.loads(row["defects"]), json.loads(row["label_boxes"] or "[]")
    decision = "" if row["label_boxes"] is None else "fail" if labelled else "pass"
    if row["view"] or row["places"] != "[]":  # most rows are spared the cost of this
        board = board_from_row(row)
        defects = board.all_defects()
        rows = store.boards.views_of(board)
        views = [(one, next(iter(store.labels.history(one.id or 0)), None)) for one in rows]
        if row["view"] and any(label and label.decides for _, label in views):
            passed, labelled = outcome(views)
            decision = "pass" if passed else "fail"
    return dict(row) | {
        "time": datetime.fromtimestamp(row["time"]).astimezone().isoformat(timespec="seconds"),
        "defects": len(defects),
        "classes": _counted(defect["label"] for defect in defects),
        "decision": decision,
        "labelled_by": row["label_author"],
        "note": row["label_note"],
        "labelled_classes": _counted(store.names.current(box["label"]) for box in labelled),
        "places": "; ".join(_place(defect) for defect in defects if "x_mm" in defect),
    }


def _counted(names: Iterable[str]) -> str:
    return " ".join(f"{name}:{count}" for name, count in Counter(names).items())


def _place(defect: dict[str, Any]) -> str:
    parts = (defect.get(key) for key in ("label", "view", "x_mm", "y_mm", "designator"))
    return " ".join(str(part) for part in parts if part is not None)
