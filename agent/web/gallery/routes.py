"""Crops of one name's faults, the same place on good boards, and changing many boxes at once."""

import math
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from agent.labelling import crops
from agent.naming.suggestions import Box
from agent.store.labels import LabelConflict
from agent.web.common.dependencies import LabellerDep, StoreDep, SuggestionsDep, VocabularyDep
from agent.web.common.parameters import BoardDep, Pixels, Text, author_of, find_board
from agent.web.common.pictures import decoding, jpeg_response
from agent.web.gallery.answers import ChangedBoxes, Gallery
from agent.web.label.routes import SavedLabel
from boards.errors import DataError
from boards.images import encode_image
from models.errors import ModelError
from service.access import Technician
from service.answers import Jpeg

router = APIRouter(tags=["labelling"])


class ChosenBox(SavedLabel):
    """One of a board's boxes, as the gallery listed it."""

    index: int = Field(ge=0)


class BoxChange(BaseModel):
    """What to do with many boxes."""

    model_config = ConfigDict(extra="forbid")

    boxes: list[ChosenBox] = Field(max_length=1000)
    name: str | None = Field(max_length=200, description="Any name; null clears them as no defect")
    author: str = Field(default="", max_length=64, description="Used only where nobody signs in")


async def _box(left: Pixels, top: Pixels, right: Pixels, bottom: Pixels) -> Box:
    return left, top, right, bottom


BoxDep = Annotated[Box, Depends(_box)]


@router.get("/gallery", response_model=Gallery)
def gallery(
    store: StoreDep,
    labeller: LabellerDep,
    suggestions: SuggestionsDep,
    _: Technician,
    name: Text,
    which: Literal["all", "labelled", "calls"] = "all",
    before: Annotated[FiniteFloat | None, Query(description="`older` of the last page")] = None,
    limit: Annotated[int, Query(ge=1, le=200, description="Of boards")] = 60,
    grouped: Annotated[bool, Query(description="Put look-alikes together")] = True,
) -> dict[str, Any]:
    """The newest boxes of one name: people's, and the calls that nobody has looked at."""
    spellings = store.names.spellings(name)
    boards = store.boards.with_name(spellings, which, before or math.inf, limit + 1)
    older = None
    if len(boards) > limit:  # the boards of a panel share their time, and must share a page
        boards = [one for one in boards if one.time > boards[-1].time] or boards
        older = boards[-1].time
    items, places = [], []
    for board in boards:
        found, calls = labeller.boxes_and_calls(board)
        for index, box in enumerate(found.to_json() + calls.to_json()):
            labelled = index < len(found)
            if box["label"] != spellings[0] or which == ("calls" if labelled else "labelled"):
                continue
            places.append((board, tuple(box["xyxy"])))
            about = {"board": board.id, "revision": board.revision, "index": index}
            title = board.serial or board.source
            items.append(
                about
                | {"xyxy": box["xyxy"], "labelled": labelled, "title": title, "uid": board.uid}
            )
    groups, problem = [items], ""
    if grouped:
        try:
            with decoding:
                groups = [[items[at] for at in group] for group in suggestions.grouped(places)]
        except ModelError as error:
            problem = f"Look-alikes are not grouped: {error}"
    return {"groups": groups, "older": older, "problem": problem}


@router.post("/gallery", response_model=ChangedBoxes)
def change_boxes(
    store: StoreDep,
    labeller: LabellerDep,
    vocabulary: VocabularyDep,
    person: Technician,
    change: BoxChange,
) -> dict[str, Any]:
    """Name or clear boxes. A board that someone has labelled meanwhile is left as it is."""
    name = None if change.name is None else vocabulary.resolve(change.name)
    saved, refused, changed = [], [], 0
    for board_id, group in groupby(sorted(change.boxes, key=_board_of), _board_of):
        board, chosen = find_board(store, board_id), list(group)
        indices, author = {one.index for one in chosen}, author_of(person, change.author)
        try:
            label = labeller.rename_boxes(board, indices, name, chosen[0].revision, author)
        except (LabelConflict, DataError) as error:
            cause = str(error) or "someone has labelled it meanwhile"
            refused.append(f"{board.serial or board.source}: {cause}")
        else:
            saved.append(
                {"board": board_id, "revision": label.revision, "partial": label.is_partial}
            )
            changed += len(indices)
    return {"name": name, "changed": changed, "saved": saved, "refused": refused}


@router.get("/boards/{board_id}/crop", response_class=Jpeg)
def board_crop(store: StoreDep, board: BoardDep, box: BoxDep) -> Response:
    """A box with some of the board around it."""
    if board.image is None:
        raise HTTPException(404, "no image is stored")
    return jpeg_response(_crop(store.images.path(board.image), box))


@router.get("/boards/{board_id}/good-crop", response_class=Jpeg)
def good_board_crop(
    store: StoreDep,
    board: BoardDep,
    box: BoxDep,
    number: Annotated[int, Query(ge=0, description="A good board, from 1; 0 is the golden")] = 0,
) -> Response:
    """The same place on a good board of its product, turned to lie as this board does."""
    good = store.good_boards.of(board.judged_as)
    if not board.golden or number > len(good):
        raise HTTPException(404, "there is no such good board")
    path = golden = store.images.golden_path(board.golden)
    window = crops.on_golden(box, board.to_frame)
    with decoding:
        if number:
            path = store.good_boards.path(good[number - 1])
            version = store.references.get(board.judged_as, board.reference)
            pose = crops.good_board_pose(golden, version.outline if version else (), path)
            window = crops.chained(window, pose)
        return jpeg_response(encode_image(crops.cut(crops.recent_picture(path), window)))


def _board_of(chosen: ChosenBox) -> int:
    return chosen.board


@lru_cache(maxsize=1000)
def _crop(image: Path, box: Box) -> bytes:
    with decoding:
        return encode_image(crops.cut(crops.recent_picture(image), crops.window(box)))
