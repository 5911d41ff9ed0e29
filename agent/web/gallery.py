"""Crops of one name's faults, the same place on good boards, and changing many boxes at once."""

import math
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Query, Response
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from agent.inspection.board import Board
from agent.labelling import crops, look_alikes
from agent.store import Store
from agent.store.labels import LabelConflict
from agent.web.dependencies import LabellerDep, StoreDep, VocabularyDep
from agent.web.labelling import Saved
from agent.web.parameters import BoardDep, Pixels, Text, author_of, find_board
from agent.web.pictures import decoding, jpeg_response
from boards.errors import DataError
from boards.images import encode_image
from service.access import Technician

router = APIRouter(tags=["labelling"])

Box = tuple[float, float, float, float]
Pose = tuple[tuple[float, ...], ...] | None


class Chosen(Saved):
    """One of a board's boxes, as the gallery listed it."""

    index: int = Field(ge=0)


class BoxChange(BaseModel):
    """What to do with many boxes."""

    model_config = ConfigDict(extra="forbid")

    boxes: list[Chosen] = Field(max_length=1000)
    name: str | None = Field(max_length=200, description="Any name; null clears them as no defect")
    author: str = Field(default="", max_length=64, description="Used only where nobody signs in")


async def _box(left: Pixels, top: Pixels, right: Pixels, bottom: Pixels) -> Box:
    return left, top, right, bottom


BoxDep = Annotated[Box, Depends(_box)]


@router.get("/gallery")
def gallery(
    store: StoreDep,
    labeller: LabellerDep,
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
    items, appearances = [], []
    for board in boards:
        for index, box in enumerate(labeller.boxes_of(board).to_json()):
            labelled = box["confidence"] == 1 or board.verdict == "imported"
            if box["label"] != spellings[0] or which == ("calls" if labelled else "labelled"):
                continue
            if grouped:
                try:
                    appearances.append(_crop(store, board, tuple(box["xyxy"]))[1])
                except DataError:  # clean-up has just removed its picture
                    continue
            about = {"board": board.id, "revision": board.revision, "index": index}
            title = board.serial or board.source
            items.append(
                about
                | {"xyxy": box["xyxy"], "labelled": labelled, "title": title, "uid": board.uid}
            )
    groups = look_alikes.grouped(np.array(appearances)) if grouped else [list(range(len(items)))]
    return {"groups": [[items[index] for index in group] for group in groups], "older": older}


@router.post("/gallery")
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


@router.get("/boards/{board_id}/crop", response_class=Response)
def board_crop(store: StoreDep, board: BoardDep, box: BoxDep) -> Response:
    """A box with some of the board around it."""
    return jpeg_response(_crop(store, board, box)[0])


@router.get("/boards/{board_id}/good-crop", response_class=Response)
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


def _board_of(chosen: Chosen) -> int:
    return chosen.board


def _crop(store: Store, board: Board, box: Box) -> tuple[bytes, NDArray[np.float64]]:
    if board.image is None:
        raise HTTPException(404, "no image is stored")
    golden = store.images.golden_path(board.golden) if board.golden else None
    pose = None if board.to_frame is None else tuple(map(tuple, board.to_frame))
    return _described(store.images.path(board.image), box, golden, pose)


@lru_cache(maxsize=1000)
def _described(
    image: Path, box: Box, golden: Path | None, pose: Pose
) -> tuple[bytes, NDArray[np.float64]]:
    """Listing a page decodes each picture, and its crops are asked for straight after."""
    with decoding:
        good = None
        if golden and pose:
            good = crops.cut(crops.recent_picture(golden), crops.on_golden(box, pose))
        crop = crops.cut(crops.recent_picture(image), window := crops.window(box))
    return encode_image(crop), look_alikes.appearance(crop, good, window[0, 0] * crops.SIDE)
