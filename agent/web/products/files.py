"""Taking a product to a sister line."""

import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace as changed
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from agent.config import AgentConfig
from agent.products.exporting import ProductExport
from agent.products.importing import ProductImport, incoming_folder, require_room
from agent.products.registry import LONGEST_NAME, ProductRegistry
from agent.store.product_edit import ProductEdit
from agent.store.products import Product
from agent.web.common.dependencies import ConfigDep, ModelDep, ProductsDep, StoreDep, TeacherDep
from agent.web.common.parameters import NAME_PATTERN, ProductName, Text
from agent.web.common.pictures import decoding
from agent.web.products.bodies import check_limits
from boards.errors import DataError
from service.access import Technician
from service.answers import Zip

router = APIRouter(tags=["products"])

_MAX_BYTES = 10**13
"""Above all that a product can hold, so that every export imports if the disk has room."""


def _files_kept(products: ProductsDep, _: Technician) -> Iterator[None]:
    """Lasts until the reply has been sent, or its reader has gone."""
    with products.keeping_files():
        yield


def _incoming(store: StoreDep, products: ProductsDep, _: Technician) -> Iterator[Path]:
    with incoming_folder(store, products) as folder:
        yield folder


@router.get("/products/{name}/file", response_class=Zip, dependencies=[Depends(_files_kept)])
def product_file(store: StoreDep, products: ProductsDep, name: ProductName) -> Response:
    """The product's views, settings, good boards and references as one zip file."""
    export = ProductExport.of(store, products, name)
    for view in export.contents.views:
        check_limits(view.settings)
    saved_as = f"attachment; filename*=UTF-8''{quote(name, safe='')}.fedaoi-product"
    headers = {"Content-Disposition": saved_as}
    return StreamingResponse(export.pieces(), headers=headers, media_type="application/zip")


@router.put(
    "/product-file",
    max_body_size=_MAX_BYTES,
    responses={409: {"description": "The name is in use"}},
)
async def import_product(
    config: ConfigDep,
    store: StoreDep,
    products: ProductsDep,
    model: ModelDep,
    teacher: TeacherDep,
    person: Technician,
    request: Request,
    folder: Annotated[Path, Depends(_incoming, scope="function")],
    name: Text = "",
    replace: Annotated[bool, Query(description="Whether one of that name gives way")] = False,
) -> Product:
    """Import the product file in the body, under its own name or another."""

    def take() -> Product:
        file = ProductImport(path)
        title = _checked_name(name or file.name)
        views = file.settings(title)
        _check_settings(views, config)
        products.check(_in_place_of(ProductEdit(views), products, replace))
        file.unpack(config.storage.min_free_mb)
        with decoding:
            file.check(title, store, model.folder.manifest)
        edit = file.install(title, store, products, person.name)
        with products.editing:
            saved = products.apply(_in_place_of(edit, products, replace), person.name)
        for view in saved:
            teacher.retry(view.name)
        return saved[0]

    path = folder / "product.zip"
    # The zip and its unpacked files are on the disk together.
    announced = int(request.headers.get("content-length", 0))
    require_room(folder, 2 * announced, config.storage.min_free_mb)
    await _receive(request.stream(), path, config.storage.min_free_mb)
    return await run_in_threadpool(take)


async def _receive(pieces: AsyncIterator[bytes], path: Path, min_free_mb: int) -> None:
    with path.open("wb") as file:
        async for piece in pieces:
            require_room(path.parent, len(piece), min_free_mb)
            await run_in_threadpool(file.write, piece)


def _checked_name(name: str) -> str:
    if not (re.fullmatch(NAME_PATTERN, name) and name.strip(" .") and len(name) <= LONGEST_NAME):
        raise DataError(f"{name[:80]!r} cannot name a product")
    return name


def _check_settings(views: list[Product], config: AgentConfig) -> None:
    for view in views:
        check_limits(view)
        if view.source not in config.all_sources():
            raise DataError(f"its view {view.view} needs a table [sources.{view.source[:80]}] here")


def _in_place_of(edit: ProductEdit, products: ProductRegistry, may_replace: bool) -> ProductEdit:
    """The edit, which now also removes the views that only the product of that name has.

    That product keeps its PLC number and serial pattern. They belong to this line, and no proof
    could show that others send the right boards to it.
    """
    first, *further = edit.saved
    if not (present := products.find(first.name)):
        return edit
    if not may_replace:
        raise HTTPException(409, f"There is a product called {first.name} already.")
    first = changed(first, number=present.number, serial_pattern=present.serial_pattern)
    gone = {view.name for view in products.views(first.name)} - {view.name for view in edit.saved}
    return changed(edit, saved=[first, *further], removed=sorted(gone), views_wait=True)
