"""The technician's queue, and saving a label."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from agent.inspection.board import Board
from agent.labelling.rules import unmatched
from agent.store.labels import Label, LabelConflict
from agent.web.dependencies import LabellerDep, ModelDep, StoreDep
from agent.web.parameters import BoardDep, BoardId, Rectangle
from boards.boxes import Boxes
from boards.errors import DataError
from models.inspector import LARGE_FAULT, RESERVED_LABELS
from service.access import Technician
from service.accounts import Person

router = APIRouter(tags=["labelling"])

_PRESENCE_SECONDS = 20


class Box(BaseModel):
    """A defect's class and place."""

    label: str = Field(max_length=200)
    xyxy: Rectangle


class NewLabel(BaseModel):
    """A label to save."""

    model_config = ConfigDict(extra="forbid")

    base_revision: int = Field(description="The board's `revision` when the labeller opened it")
    boxes: list[Box] = Field(max_length=2000, description="Every real defect; none if it is good")
    false_calls: list[Box] = Field(
        [], max_length=2000, description="The model's calls that no box lies on are added to these"
    )
    author: str = Field(default="", max_length=64, description="Used only where nobody signs in")
    note: str = Field(default="", max_length=1000)


class Viewer(BaseModel):
    """A page that has a board open."""

    tab: str = Field(max_length=64, description="Tells one open page from another")
    author: str = Field(default="", max_length=64)


class Presence:
    """Who has which board open, so that two technicians are given different boards."""

    def __init__(self) -> None:
        self._tabs: dict[str, tuple[int, str, float]] = {}

    def enter(self, tab: str, board_id: int, name: str) -> None:
        """Note that a page has this board open, for the next few seconds."""
        now = time.monotonic()
        present = {key: seen for key, seen in self._tabs.items() if seen[2] > now}
        self._tabs = present | {tab: (board_id, name, now + _PRESENCE_SECONDS)}

    def others(self, tab: str) -> dict[int, str]:
        """The boards that are open on other pages, each with the person's name."""
        now = time.monotonic()
        return {
            board_id: name
            for key, (board_id, name, until) in self._tabs.items()
            if key != tab and until > now
        }


@router.get("/queue")
def queue(
    store: StoreDep,
    request: Request,
    _: Technician,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    tab: str = "",
) -> dict[str, Any]:
    """Boards to label, best first, without those that are open on another page."""
    taken = request.app.state.presence.others(tab)
    head = store.queue.head(limit + len(taken), store.labels.revision())
    free = [board.to_json() for board in head if board.id not in taken]
    return {"waiting": store.queue.count(), "boards": free[:limit]}


@router.put("/boards/{board_id}/viewer")
async def open_board(
    request: Request, person: Technician, board_id: BoardId, viewer: Viewer
) -> dict[str, str | None]:
    """Say that this board is open, every few seconds. Answers with who else has it open."""
    presence: Presence = request.app.state.presence
    presence.enter(viewer.tab, board_id, _author(person, viewer.author))
    return {"also_open_by": presence.others(viewer.tab).get(board_id)}


@router.post("/boards/{board_id}/skip", status_code=204)
def skip(store: StoreDep, _: Technician, board_id: BoardId) -> None:
    """Send a board to the back of the queue."""
    store.queue.skip(board_id)


@router.put("/boards/{board_id}/label", responses={409: {"description": "Someone saved first"}})
def save_label(
    store: StoreDep,
    model: ModelDep,
    labeller: LabellerDep,
    person: Technician,
    board: BoardDep,
    new: NewLabel,
) -> dict[str, Any]:
    """Label a board, or correct its label. Earlier labels are kept."""
    assert board.id is not None
    if board.image is None:
        raise DataError("this board has no stored image, so it cannot be labelled")
    earlier = store.labels.history(board.id)
    known = {*model.classes, *RESERVED_LABELS, *board.defects.labels}
    known.update(name for label in earlier for name in label.boxes.labels)
    boxes, cleared = (_boxes(given, board, known) for given in (new.boxes, new.false_calls))
    cleared = unmatched(Boxes.join([cleared, unmatched(board.defects, cleared)]), boxes)
    label = Label(
        author=_author(person, new.author),
        time=time.time(),
        boxes=boxes,
        false_calls=cleared[[name != LARGE_FAULT for name in cleared.labels]],
        annotated_classes=frozenset(model.classes),
        note=new.note.strip(),
    )
    try:
        return labeller.save(board, label, new.base_revision).to_json()
    except LabelConflict:
        latest = store.labels.history(board.id)[:1]
        cause = f"{latest[0].author} has labelled this board" if latest else "wrong base_revision"
        raise HTTPException(409, f"{cause}; nothing was saved") from None


def _author(person: Person, claimed: str) -> str:
    if not person.signed_in:
        return claimed.strip() or person.name
    return f"{person.name} (machine)" if person.machine else person.name


def _boxes(given: list[Box], board: Board, known: set[str]) -> Boxes:
    if unknown := {box.label for box in given} - known:
        raise DataError(f"unknown class {min(unknown)}; the classes are {', '.join(sorted(known))}")
    boxes = Boxes.of([box.xyxy.root for box in given], [box.label for box in given])
    boxes = boxes.clipped((board.width, board.height))
    if (boxes.sizes_wh < 1).any():
        raise DataError(f"a box covers no pixel of the {board.width}x{board.height} image")
    return boxes
