"""How the line chooses a product, and the views that it takes of one."""

from dataclasses import replace

from fastapi import APIRouter

from agent.products.registry import view_name
from agent.store.product_edit import ProductEdit
from agent.store.products import Product
from agent.web.common.dependencies import ConfigDep, ProductsDep
from agent.web.common.parameters import ProductName
from agent.web.products.bodies import Changeover, NewView
from agent.web.products.editing import EditDep
from boards.errors import DataError
from service.access import Technician

router = APIRouter(prefix="/products/{name}", tags=["changeover"])


@router.put("/changeover")
def set_changeover(products: ProductsDep, edit: EditDep, wanted: Changeover) -> Product:
    """Set how the line chooses this product.

    Once any product has a serial pattern, a board that fits none is an `error`.
    """
    return replace(edit, name=products.named(edit.name).name).save(**wanted.model_dump())


@router.post("/views")
def add_view(
    config: ConfigDep, products: ProductsDep, person: Technician, name: ProductName, new: NewView
) -> Product:
    """Add a further view. It is returned, and is set up and removed as a product of its own."""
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
