"""Laying out a panel: its picture, and the position of each board in it."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from agent.products.panel_layout import Panel, checked_positions
from agent.products.settings_check import check_layout
from agent.store.products import Product
from agent.web.common.dependencies import GoodBoardsDep, ProductsDep, SourcesDep, StoreDep
from agent.web.common.parameters import (
    IMAGE_BODY,
    MAX_IMAGE_BYTES,
    BoardQuery,
    ProductName,
    find_board,
)
from agent.web.common.pictures import (
    camera_of,
    camera_picture,
    decoding,
    picture_response,
    stored_picture,
)
from agent.web.products.bodies import PanelPositions
from agent.web.products.editing import EditDep, SettingsEdit
from boards.errors import DataError
from boards.images import size_of
from models.golden import Golden
from service.answers import Jpeg

router = APIRouter(prefix="/products/{name}", tags=["panel"])


@router.get("/panel/picture", response_class=Jpeg)
def panel_picture(store: StoreDep, products: ProductsDep, name: ProductName) -> Response:
    """The picture that the panel is laid out on."""
    panel = products.get(name).panel
    return picture_response(store.images.golden_path(panel.picture) if panel else None, None)


@router.put("/panel/picture", max_body_size=MAX_IMAGE_BYTES, openapi_extra=IMAGE_BODY)
async def upload_panel_picture(
    store: StoreDep,
    products: ProductsDep,
    editor: GoodBoardsDep,
    edit: EditDep,
    request: Request,
) -> Product:
    """Lay the panel out on the image file in the body."""
    data = await request.body()
    return await run_in_threadpool(_set_picture, store, products, editor, edit, data)


@router.post("/panel/picture")
def take_panel_picture(
    store: StoreDep,
    products: ProductsDep,
    editor: GoodBoardsDep,
    sources: SourcesDep,
    edit: EditDep,
    board: BoardQuery = None,
) -> Product:
    """Lay the panel out on a stored picture; with none named, on what the camera sees now."""
    camera = camera_of(sources, products.get(edit.name))
    data = stored_picture(store, find_board(store, board)) if board else camera_picture(camera)
    return _set_picture(store, products, editor, edit, data)


def _set_picture(
    store: StoreDep, products: ProductsDep, editor: GoodBoardsDep, edit: SettingsEdit, data: bytes
) -> Product:
    with products.editing, decoding:
        product = products.get(edit.name)
        data, image = editor.as_the_line_sees(product, data, "the panel's picture")
        Golden(image)  # refuses a picture that frames could not be aligned to
        kept = product.layout.positions if product.layout else ()
        if product.layout and product.layout.size_wh != size_of(image):
            raise DataError(
                "the layout was drawn on a picture of another size; clear it first, and save that"
            )
        panel = Panel(store.images.add_golden(data), size_of(image), kept)
        return edit.save(panel=panel)


@router.put("/panel")
def lay_out_panel(products: ProductsDep, edit: EditDep, layout: PanelPositions) -> Product:
    """Set the position of each board, which is then cut out, turned upright and judged alone."""
    with products.editing:
        product = products.get(edit.name)
        if product.panel is None:
            raise DataError(f"{edit.name} has no picture of its panel yet")
        drawn = [(one.xyxy.root, one.turn) for one in layout.positions]
        panel = replace(product.panel, positions=checked_positions(drawn, product.panel.size_wh))
        check_layout(product, replace(product, panel=panel))
        return edit.save(panel=panel)
