"""Inspecting a stored board again."""

from typing import Any

from fastapi import APIRouter, HTTPException

from agent.inspection.reinspection import When
from agent.web.common.dependencies import ReinspectorDep
from agent.web.common.parameters import BoardDep
from service.access import Technician

router = APIRouter(tags=["evidence"])


@router.post("/boards/{board_id}/reinspection", status_code=202)
def reinspect(reinspector: ReinspectorDep, _: Technician, board: BoardDep, recipe: When) -> None:
    """Inspect the stored picture with the model and settings of its day, or with today's."""
    reinspector.start(board, recipe)


@router.get("/boards/{board_id}/reinspection")
def reinspection(reinspector: ReinspectorDep, board: BoardDep) -> dict[str, Any]:
    """How that run stands. Its `board` is stored nowhere."""
    if (status := reinspector.status(board)) is None:
        raise HTTPException(404, "another board has been inspected again since")
    return status
