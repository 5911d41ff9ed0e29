"""Laying out a panel: its picture, and the position of each board in it."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from agent.products.panel_layout import Panel, checked_positions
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
from agent.web.products.bodies import Layout
from boards.errors import DataError
from boards.images import size_of
from models.golden import Golden
from service.access import Technician

router = APIRouter(prefix="/products/{name}", tags=["panel"])


@router.get("/panel/picture", response_class=Response)
def panel_picture(store: StoreDep, products: ProductsDep, name: ProductName) -> Response:
    """The picture that the panel is laid out on."""
    panel = products.get(name).panel
    return picture_response(store.images.golden_path(panel.picture) if panel else None, None)


@router.put("/panel/picture", max_body_size=MAX_IMAGE_BYTES, openapi_extra=IMAGE_BODY)
async def upload_panel_picture(
    store: StoreDep,
    products: ProductsDep,
    editor: GoodBoardsDep,
    person: Technician,
    name: ProductName,
    request: Request,
) -> Product:
    """Lay the panel out on the image file in the body."""
    data = await request.body()
    return await run_in_threadpool(_set_picture, store, products, editor, name, data, person.name)


@router.post("/panel/picture")
def take_panel_picture(
    store: StoreDep,
    products: ProductsDep,
    editor: GoodBoardsDep,
    sources: SourcesDep,
    person: Technician,
    name: ProductName,
    board: BoardQuery = None,
) -> Product:
    """Lay the panel out on a stored picture; with none named, on what the camera sees now."""
    camera = camera_of(sources, products.get(name))
    data = stored_picture(store, find_board(store, board)) if board else camera_picture(camera)
    return _set_picture(store, products, editor, name, data, person.name)


def _set_picture(
    store: StoreDep, products: ProductsDep, editor: GoodBoardsDep, name: str, data: bytes, by: str
) -> Product:
    with products.editing, decoding:
        product = products.get(name)
        data, image = editor.as_the_line_sees(product, data, "the panel's picture")
        Golden(image)  # refuses a picture that frames could not be aligned to
        kept = product.layout.positions if product.layout else ()
        if product.layout and product.layout.size_wh != size_of(image):
            raise DataError("the layout was drawn on a picture of another size; clear it first")
        panel = Panel(store.images.add_golden(data), size_of(image), kept)
        return products.save(replace(product, panel=panel), by)


@router.put("/panel")
def lay_out_panel(
    products: ProductsDep, person: Technician, name: ProductName, layout: Layout
) -> Product:
    """Each board is then cut out, turned upright and judged by itself."""
    with products.editing:
        product = products.get(name)
        if product.panel is None:
            raise DataError(f"{name} has no picture of its panel yet")
        drawn = [(one.xyxy.root, one.turn) for one in layout.positions]
        positions = checked_positions(drawn, product.panel.size_wh)
        is_taught = product.golden or product.from_good_boards or product.is_drawn_on
        if is_taught and bool(positions) != bool(product.layout):
            shown = "single boards" if product.layout else "the whole picture"
            raise DataError(
                f"{name} is set up on {shown}; first remove its good boards, golden board, "
                "ignore zones and known length"
            )
        panel = replace(product.panel, positions=positions)
        return products.save(replace(product, panel=panel), person.name)
