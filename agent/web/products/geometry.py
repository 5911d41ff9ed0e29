"""A product in millimetres: a known length, and the parts of its pick-and-place file."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from agent.products.geometry import Geometry
from agent.store.placements import add_placements, stored_placements
from agent.store.products import Product
from agent.web.common.dependencies import ProductsDep, StoreDep
from agent.web.common.parameters import ProductName, Text
from agent.web.products.answers import Parts
from agent.web.products.bodies import KnownLength
from agent.web.products.editing import EditDep
from boards.pick_and_place import Side, Unit, read_placements

router = APIRouter(prefix="/products/{name}", tags=["geometry"])


_MAX_TABLE_BYTES = 20_000_000


@router.put("/geometry")
def mark_length(edit: EditDep, known: KnownLength) -> Product:
    """Mark a known length, in the golden board's pixels, so that defects get millimetres."""
    return edit.save(geometry=Geometry(**known.model_dump()))


@router.delete("/geometry")
def forget_length(edit: EditDep) -> Product:
    """Remove the known length. Defects then have their place in pixels alone."""
    return edit.save(geometry=None)


@router.get("/parts", response_model=Parts)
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
    edit: EditDep,
    request: Request,
    side: Side = "top",
    unit: Annotated[Unit, Query(description="For a file that states none")] = "mm",
    negated_x: Annotated[
        bool | None, Query(description="Whether the bottom's X is negated. Default: detect it")
    ] = None,
    file_name: Text = "the pick-and-place file",
) -> Product:
    """Take one side's parts from the pick-and-place file in the body."""

    def take(data: bytes) -> Product:
        found = read_placements(data, file_name, side, unit, negated_x)
        return edit.save(placements=add_placements(store.images.state_dir, found))

    return await run_in_threadpool(take, await request.body())


@router.delete("/parts")
def remove_parts(edit: EditDep) -> Product:
    """Remove the pick-and-place file. Defects then name no part."""
    return edit.save(placements=None)
