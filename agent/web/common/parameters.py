"""Parameters that several groups of routes take."""

from typing import Annotated, Self

from fastapi import Depends, HTTPException, Path, Query
from pydantic import Field, FiniteFloat, RootModel, model_validator

from agent.board import Board
from agent.web.common.dependencies import StoreDep
from service.accounts import Person

MAX_IMAGE_BYTES = 200_000_000
IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}},
    }
}


BoardId = Annotated[int, Path(ge=1, lt=2**63)]
BoardQuery = Annotated[int | None, Query(ge=1, lt=2**63, description="A stored board's id")]
NAME_PATTERN = r"^[^/\x00-\x1f]+$"
ProductName = Annotated[str, Path(pattern=NAME_PATTERN, max_length=64)]
Text = Annotated[str, Query(max_length=200)]
LongestSide = Annotated[int | None, Query(ge=16, le=20_000, description="Longest side in pixels")]


def author_of(person: Person, claimed: str) -> str:
    """Who a label is by. The name that a page claims counts only where nobody signs in."""
    if not person.signed_in:
        return claimed.strip() or person.name
    return f"{person.name} (machine)" if person.machine else person.name


def find_board(store: StoreDep, board_id: BoardId) -> Board:
    """The stored board, or a 404."""
    board = store.boards.get(board_id)
    if board is None:
        raise HTTPException(404, f"there is no board {board_id}")
    return board


BoardDep = Annotated[Board, Depends(find_board)]
Pixels = Annotated[FiniteFloat, Field(ge=-1e6, le=1e6)]


class Rectangle(RootModel[tuple[Pixels, Pixels, Pixels, Pixels]]):
    """Left, top, right and bottom, in the upright image's pixels."""

    @model_validator(mode="after")
    def _has_an_inside(self) -> Self:
        left, top, right, bottom = self.root
        if right <= left or bottom <= top:
            raise ValueError("a box is [left, top, right, bottom], and must have an area")
        return self
