"""Inspecting a stored board again, for another verdict or for its heat map."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response

from agent.inspection.reinspection import When
from agent.products.recipes import recipe_of
from agent.store.references import reference_path
from agent.web.boards.answers import Reinspection
from agent.web.common.dependencies import ProductsDep, ReinspectorDep, StoreDep
from agent.web.common.parameters import BoardDep
from agent.web.common.pictures import decoding, jpeg_response, stored_picture
from boards.errors import DataError
from boards.images import encode_image
from models.drawing import draw_heat_map
from models.errors import ModelError
from models.explanation import anomaly_map
from models.frame import Frame
from models.inspector import UNKNOWN, Recipe
from service.access import Technician
from service.answers import Jpeg, Null

router = APIRouter(tags=["evidence"])


@router.post("/boards/{board_id}/reinspection", status_code=202, response_model=Null)
def reinspect(reinspector: ReinspectorDep, _: Technician, board: BoardDep, recipe: When) -> None:
    """Inspect the stored picture with the model and settings of its day, or with today's."""
    reinspector.start(board, recipe)


@router.get("/boards/{board_id}/reinspection", response_model=Reinspection)
def reinspection(reinspector: ReinspectorDep, board: BoardDep) -> dict[str, Any]:
    """How that run stands. Its `board` is stored nowhere."""
    if (status := reinspector.status(board)) is None:
        raise HTTPException(404, "another board has been inspected again since")
    return status


@router.get("/boards/{board_id}/heat-map", response_class=Jpeg)
def heat_map(store: StoreDep, products: ProductsDep, board: BoardDep) -> Response:
    """The board's picture, tinted where the reference that judged it finds it unusual."""
    product = products.find(board.judged_as)
    if not (product and board.reference and UNKNOWN in board.thresholds):
        raise HTTPException(404, "that board was not compared with good boards")
    with decoding:
        try:
            # A copy on one thread, so that the line's own reference is never kept waiting.
            basis = Recipe.of_file(reference_path(store.images.state_dir, board.reference), 1)
        except (ModelError, DataError):
            raise HTTPException(404, "the reference of that day is no longer kept") from None
        recipe = recipe_of(product, basis)
        frame = Frame.of_bytes(stored_picture(store, board), "the board", recipe.file_bits)
        located = recipe.locate(frame, 1)
        assert located
        scores = anomaly_map(recipe.compare(located), frame.size_wh)
        picture = draw_heat_map(frame.at(1.0), scores, board.thresholds[UNKNOWN])
        return jpeg_response(encode_image(picture))
