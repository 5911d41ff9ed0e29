"""How a product meets the line: its number, views, panel, millimetres and parts."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from agent.inspection.geometry import Geometry
from agent.products.panel_layout import Panel, checked_positions
from agent.products.registry import view_name
from agent.store.placements import add_placements, stored_placements
from agent.store.product_edit import ProductEdit
from agent.store.products import Product
from agent.web.dependencies import ConfigDep, GoodBoardsDep, ProductsDep, SourcesDep, StoreDep
from agent.web.parameters import (
    IMAGE_BODY,
    MAX_IMAGE_BYTES,
    BoardQuery,
    ProductName,
    Text,
    find_board,
)
from agent.web.pictures import camera_of, camera_picture, decoding, picture_response, stored_picture
from agent.web.product_bodies import Changeover, KnownLength, Layout, NewView
from boards.errors import DataError
from boards.images import size_of
from boards.pick_and_place import Side, Unit, read_placements
from models.golden import Golden
from service.access import Technician

router = APIRouter(prefix="/products/{name}", tags=["layout"])

_MAX_TABLE_BYTES = 20_000_000


@router.put("/changeover")
def set_changeover(
    products: ProductsDep, person: Technician, name: ProductName, wanted: Changeover
) -> Product:
    """Once any product has a serial pattern, a board that fits none is an `error`."""
    with products.editing:
        return products.save(replace(products.named(name), **wanted.model_dump()), person.name)


@router.post("/views")
def add_view(
    config: ConfigDep, products: ProductsDep, person: Technician, name: ProductName, new: NewView
) -> Product:
    """Returns the view, which is set up and removed as a product of its own."""
    if new.source not in config.all_sources():
        raise DataError(f"the config has no table [sources.{new.source}]")
    with products.editing:
        first, *further = products.views(products.named(name).name)
        first_view = first.view if further else new.first_view
        view = Product(
            view_name(first.name, new.view), view=new.view, view_of=first.name, source=new.source
        )
        if products.find(view.name):
            raise DataError(f"{first.name} has a view called {new.view} already")
        return products.apply(ProductEdit([replace(first, view=first_view), view]), person.name)[1]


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


@router.put("/geometry")
def mark_length(
    products: ProductsDep, person: Technician, name: ProductName, known: KnownLength
) -> Product:
    """Defects then get their place in millimetres. Points are in the golden board's pixels."""
    with products.editing:
        geometry = Geometry(**known.model_dump())
        return products.save(replace(products.get(name), geometry=geometry), person.name)


@router.delete("/geometry")
def forget_length(products: ProductsDep, person: Technician, name: ProductName) -> Product:
    """Defects have their place in pixels alone again."""
    with products.editing:
        return products.save(replace(products.get(name), geometry=None), person.name)


@router.get("/parts")
def parts(store: StoreDep, products: ProductsDep, name: ProductName) -> dict[str, Any]:
    """The parts of its pick-and-place file. `xy` is each one's place on the golden board."""
    product = products.get(name)
    found = [
        part._asdict() for part in stored_placements(store.images.state_dir, product.placements)
    ]
    if product.geometry and found:
        places = product.geometry.to_pixels([(part["x_mm"], part["y_mm"]) for part in found])
        found = [
            part | {"xy": xy} for part, xy in zip(found, places.round(1).tolist(), strict=True)
        ]
    return {"parts": found}


@router.put("/parts", max_body_size=_MAX_TABLE_BYTES)
async def upload_parts(
    store: StoreDep,
    products: ProductsDep,
    person: Technician,
    name: ProductName,
    request: Request,
    side: Side = "top",
    unit: Annotated[Unit, Query(description="For a file that states none")] = "mm",
    file_name: Text = "the pick-and-place file",
) -> Product:
    """Take one side's parts from the pick-and-place file in the body."""

    def take(data: bytes) -> Product:
        found = read_placements(data, file_name, side, unit)
        with products.editing:
            stored = add_placements(store.images.state_dir, found)
            return products.save(replace(products.get(name), placements=stored), person.name)

    return await run_in_threadpool(take, await request.body())


@router.delete("/parts")
def remove_parts(products: ProductsDep, person: Technician, name: ProductName) -> Product:
    """Defects then name no part."""
    with products.editing:
        return products.save(replace(products.get(name), placements=None), person.name)
