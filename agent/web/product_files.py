"""Taking a product to a sister line."""

import io
import re
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from agent.inspection.product_file import MAX_BYTES, ProductFile, export_product
from agent.inspection.products import LONGEST_NAME
from agent.inspection.settings_check import check_ranges
from agent.store.products import Product
from agent.web.dependencies import ConfigDep, ProductsDep, StoreDep, TeacherDep
from agent.web.parameters import NAME_PATTERN, ProductName, Text
from boards.errors import DataError
from service.access import Technician

router = APIRouter(tags=["products"])


@router.get("/products/{name}/file", response_class=Response)
def product_file(
    store: StoreDep, products: ProductsDep, _: Technician, name: ProductName
) -> Response:
    """The product's views, settings, good boards and references as one zip file."""
    export_product(store, products, name, file := io.BytesIO())
    saved_as = f"attachment; filename*=UTF-8''{quote(name, safe='')}.fedaoi-product"
    headers = {"Content-Disposition": saved_as}
    return Response(file.getvalue(), headers=headers, media_type="application/zip")


@router.put(
    "/product-file", max_body_size=MAX_BYTES, responses={409: {"description": "The name is in use"}}
)
async def import_product(
    config: ConfigDep,
    store: StoreDep,
    products: ProductsDep,
    teacher: TeacherDep,
    person: Technician,
    request: Request,
    name: Text = "",
    replace: Annotated[bool, Query(description="Whether one of that name gives way")] = False,
) -> Product:
    """Import the product file in the body, under its own name or another."""

    def take(data: bytes) -> Product:
        file = ProductFile.read(data)
        title = name or file.views[0].settings.name
        if not (
            re.fullmatch(NAME_PATTERN, title) and title.strip(" .") and len(title) <= LONGEST_NAME
        ):
            raise DataError(f"{title[:80]!r} cannot name a product")
        for view in file.products(title):
            check_ranges(view)
            if view.source not in config.all_sources():
                raise DataError(f"its view {view.view} needs a table [sources.{view.source}] here")
        with products.editing:
            if products.find(title) and not replace:
                raise HTTPException(409, f"There is a product called {title} already.")
            file.add_to(store, products, title, person.name)
        teacher.wake()
        return products.get(title)

    return await run_in_threadpool(take, await request.body())
