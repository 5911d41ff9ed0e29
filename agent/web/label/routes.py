"""The technician's queue, and saving a label."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from agent.board import Board
from agent.store.labels import LabelConflict
from agent.web.common.answers import LabelRecord
from agent.web.common.dependencies import LabellerDep, StoreDep, VocabularyDep
from agent.web.common.parameters import BoardDep, BoardId, Rectangle, author_of, find_board
from agent.web.label.answers import QueuedBoards
from boards.boxes import Boxes
from boards.errors import DataError
from models.inspector import RESERVED_LABELS
from service.access import Technician

router = APIRouter(tags=["labelling"])

_PRESENCE_SECONDS = 20


class LabelBox(BaseModel):
    """A defect's class and place."""

    label: str = Field(max_length=200)
    xyxy: Rectangle


class NewLabel(BaseModel):
    """A label to save."""

    model_config = ConfigDict(extra="forbid")

    base_revision: int = Field(description="The board's `revision` when the labeller opened it")
    boxes: list[LabelBox] = Field(max_length=2000, description="Every defect; none if it is good")
    false_calls: list[LabelBox] = Field(
        [], max_length=2000, description="The model's calls that no box lies on are added to these"
    )
    author: str = Field(default="", max_length=64, description="Used only where nobody signs in")
    note: str = Field(default="", max_length=1000)
    new_names: bool = Field(default=False, description="Whether a box may have a name that is new")


class SavedLabel(BaseModel):
    """One revision of a board's label."""

    board: int = Field(ge=1, lt=2**63)
    revision: int = Field(ge=0, lt=2**63)


class SavedLabels(BaseModel):
    """One label for each of several boards."""

    model_config = ConfigDict(extra="forbid")

    labels: list[SavedLabel] = Field(max_length=1000)
    author: str = Field(default="", max_length=64, description="Used only where nobody signs in")


class OpenPage(BaseModel):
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


@router.get("/queue", response_model=QueuedBoards)
def queue(
    store: StoreDep,
    request: Request,
    _: Technician,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    tab: str = "",
) -> dict[str, Any]:
    """Boards to label, best first, without those that are open on another page."""
    taken = request.app.state.presence.others(tab)
    head = store.queue.head(limit + len(taken), store.labels.count())
    free = [board.to_json() for board in head if board.id not in taken]
    return {"waiting": store.queue.count(), "boards": free[:limit]}


@router.put("/boards/{board_id}/viewer")
async def open_board(
    request: Request, person: Technician, board_id: BoardId, viewer: OpenPage
) -> dict[str, str | None]:
    """Say that this board is open, every few seconds. Answers with who else has it open."""
    presence: Presence = request.app.state.presence
    presence.enter(viewer.tab, board_id, author_of(person, viewer.author))
    return {"also_open_by": presence.others(viewer.tab).get(board_id)}


@router.post("/boards/{board_id}/skip", status_code=204)
def skip(store: StoreDep, _: Technician, board_id: BoardId) -> None:
    """Send a board to the back of the queue."""
    store.queue.skip(board_id)


@router.put(
    "/boards/{board_id}/label",
    responses={409: {"description": "Someone saved first"}},
    response_model=LabelRecord,
)
def save_label(
    store: StoreDep,
    vocabulary: VocabularyDep,
    labeller: LabellerDep,
    person: Technician,
    board: BoardDep,
    new: NewLabel,
) -> dict[str, Any]:
    """Label a board, or correct its label. Earlier labels are kept."""
    assert board.id is not None
    if board.image is None:
        raise DataError("this board has no stored image, so it cannot be labelled")
    known = {
        *vocabulary.offered(),
        *RESERVED_LABELS,
        *board.defects.labels,
        *store.names.successors,
    }
    known.update(name for label in store.labels.history(board.id) for name in label.boxes.labels)

    def name_of(given: str) -> str:
        if given in known:
            return store.names.current(given)
        if new.new_names:
            return vocabulary.resolve(given)
        raise DataError(f"unknown class {given}; the classes are {', '.join(sorted(known))}")

    boxes, cleared = (_boxes(given, board, name_of) for given in (new.boxes, new.false_calls))
    author = author_of(person, new.author)
    try:
        return labeller.save(board, boxes, cleared, new.base_revision, author, new.note).to_json()
    except LabelConflict:
        latest = labeller.latest(board)
        cause = f"{latest.author} has labelled this board" if latest else "wrong base_revision"
        raise HTTPException(409, f"{cause}; nothing was saved") from None


@router.post("/labels/undo", responses={409: {"description": "None is the latest any more"}})
def undo_labels(
    store: StoreDep, labeller: LabellerDep, person: Technician, undo: SavedLabels
) -> dict[str, int]:
    """Put labels and the queue back as they were, and correct the decisions sent to the plant.

    A board that has been labelled again since is left as it is.
    """
    undone = 0
    for board, revision in [(find_board(store, one.board), one.revision) for one in undo.labels]:
        with suppress(LabelConflict):
            labeller.undo(board, revision, author_of(person, undo.author))
            undone += 1
    if undo.labels and not undone:
        raise HTTPException(409, "that is no longer the board's label")
    return {"undone": undone}


@router.post("/labels/saved-over")
def saved_over(
    store: StoreDep, labeller: LabellerDep, person: Technician, bases: SavedLabels
) -> dict[str, list[SavedLabel]]:
    """The labels that the caller has saved in place of these, for when a reply was lost."""
    author, saved = author_of(person, bases.author), []
    for base in bases.labels:
        if label := labeller.saved_over(find_board(store, base.board), base.revision, author):
            saved.append(SavedLabel(board=base.board, revision=label.revision))
    return {"saved": saved}


def _boxes(given: list[LabelBox], board: Board, name_of: Callable[[str], str]) -> Boxes:
    boxes = Boxes.of([box.xyxy.root for box in given], [name_of(box.label) for box in given])
    boxes = boxes.clipped((board.width, board.height))
    if (boxes.sizes_wh < 1).any():
        raise DataError(f"a box covers no pixel of the {board.width}x{board.height} image")
    return boxes
