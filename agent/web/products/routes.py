"""Setting up products, and switching between them."""

import logging
from dataclasses import asdict, replace
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from agent.products.critical_zones import critical_zone
from agent.products.settings_check import check_settings, labelled_sizes, settings_warnings
from agent.store.products import Product
from agent.web.common.dependencies import (
    CameraDep,
    ConfigDep,
    GoodBoardsDep,
    ModelDep,
    PipelineDep,
    ProductsDep,
    SourcesDep,
    StoreDep,
    TeacherDep,
    VocabularyDep,
)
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
from agent.web.products.answers import ProductList, SuggestedScale
from agent.web.products.bodies import ProductSettings
from agent.web.products.editing import EditDep, SettingsEdit
from boards.errors import DataError
from models.detector.scale import suggest_scale
from models.reference import DEFAULT_FALSE_REJECTS, FALSE_REJECTS_RANGE
from service.access import Admin, Operator, Technician
from service.answers import Jpeg

log = logging.getLogger(__name__)
router = APIRouter(tags=["products"])


@router.get("/products", response_model=ProductList)
def list_products(
    config: ConfigDep,
    store: StoreDep,
    products: ProductsDep,
    model: ModelDep,
    camera: CameraDep,
    vocabulary: VocabularyDep,
) -> dict[str, Any]:
    """Every product, the one on the line, and the defaults that settings replace."""
    manifest = model.folder.manifest
    return {
        "active": products.active,
        "products": [
            asdict(product) | {"warnings": settings_warnings(product, manifest)}
            for product in products.all()
        ],
        "classes": list(
            dict.fromkeys(
                [*vocabulary.offered(), *map(store.names.current, store.quality.classes())]
            )
        ),
        "model": {
            "scale": manifest.scale,
            "longest_side": manifest.framing.longest_side,
            "thresholds": manifest.thresholds,
        },
        "false_rejects": {"default": DEFAULT_FALSE_REJECTS, "range": FALSE_REJECTS_RANGE},
        "sources": {
            table: {"kind": one.kind, "is_camera": one.is_camera}
            for table, one in config.all_sources().items()
        },
        "renamed": {name: store.names.current(name) for name in store.names.successors},
        "trigger": config.source.trigger if camera else None,
    }


@router.put("/products/{name}")
def save_product(
    store: StoreDep,
    products: ProductsDep,
    model: ModelDep,
    teacher: TeacherDep,
    edit: EditDep,
    settings: ProductSettings,
) -> Product:
    """Create a product or change its settings. Its golden board and good boards stay."""
    if unknown := settings.thresholds.keys() - set(model.classes):
        raise DataError(f"the model has no class {min(unknown)}")
    if not edit.name.strip(" ."):
        raise DataError("a product needs a name")
    wanted = settings.model_dump()
    wanted["ignore"] = tuple(wanted["ignore"])
    for name in {"false_rejects", "critical"} - settings.model_fields_set:
        del wanted[name]
    with products.editing:
        is_new = edit.base_version is None and not products.find(edit.name)
        today = Product(edit.name) if is_new else products.get(edit.name)
        if "critical" in wanted:
            is_needed = settings.critical and today.reference
            reference = products.load_settings(today).recipe.reference if is_needed else None
            wanted["critical"] = tuple(
                critical_zone(today, store, reference, zone["xyxy"], zone["designator"])
                for zone in wanted["critical"]
            )
        product = replace(edit.applied(today, **wanted), notice="")
        check_settings(product, model.folder.manifest, store)
        product = products.save(product, edit.author)
    teacher.wake()
    log.info("%s set up %s", edit.author, product)
    return product


@router.delete("/products/{name}", status_code=204)
def remove_product(products: ProductsDep, person: Admin, name: ProductName) -> None:
    """Remove a product with its good boards and further views. Its verdicts and labels stay."""
    products.remove(name, person.name)
    log.info("%s removed product %s", person.name, name)


@router.post("/products/{name}/activate", status_code=204)
def activate_product(pipeline: PipelineDep, person: Operator, name: ProductName) -> None:
    """Put a product on the line, from the next board."""
    pipeline.switch_product(name, person.name)
    log.info("%s put product %s on the line", person.name, name)


@router.get("/products/{name}/scale", response_model=SuggestedScale)
def suggested_scale(
    store: StoreDep,
    name: ProductName,
    defect_pixels: Annotated[float | None, Query(ge=1, le=1e5)] = None,
) -> dict[str, Any]:
    """A scale to suit defects of the given size, or else those labelled on this product."""
    sizes = [defect_pixels] if defect_pixels else labelled_sizes(store, name)
    return {"scale": suggest_scale(sizes) if sizes else None, "defects": len(sizes)}


@router.get("/products/{name}/golden", response_class=Jpeg)
def golden_image(store: StoreDep, products: ProductsDep, name: ProductName) -> Response:
    """The product's golden board, as a JPEG."""
    golden = products.get(name).golden
    return picture_response(store.images.golden_path(golden) if golden else None, None)


@router.put("/products/{name}/golden", max_body_size=MAX_IMAGE_BYTES, openapi_extra=IMAGE_BODY)
async def upload_golden(editor: GoodBoardsDep, edit: EditDep, request: Request) -> Product:
    """Make the image file in the body the golden board."""
    return await run_in_threadpool(_set_golden, editor, edit, await request.body())


@router.post("/products/{name}/golden")
def take_golden(
    store: StoreDep,
    products: ProductsDep,
    editor: GoodBoardsDep,
    sources: SourcesDep,
    edit: EditDep,
    board: BoardQuery = None,
) -> Product:
    """Make a stored board the golden board; with none named, what the camera sees now."""
    camera = camera_of(sources, products.get(edit.name))
    data = stored_picture(store, find_board(store, board)) if board else camera_picture(camera)
    return _set_golden(editor, edit, data)


@router.delete("/products/{name}/golden")
def remove_golden(editor: GoodBoardsDep, edit: EditDep) -> Product:
    """Inspect this product with the model alone."""
    return _set_golden(editor, edit, None)


@router.post("/empty-belt", status_code=204)
def teach_empty_belt(camera: CameraDep, _: Technician) -> None:
    """Take what the camera sees now as the picture with no board in it."""
    if camera is None:
        raise HTTPException(409, "this station has no camera")
    camera.teach_empty_belt()


def _set_golden(editor: GoodBoardsDep, edit: SettingsEdit, data: bytes | None) -> Product:
    products, name = edit.products, edit.name
    with products.editing:
        product = products.get(name)
        if product.reference:
            raise HTTPException(
                409, f"{name} has the median of its good boards as golden board; remove those first"
            )
        with decoding:
            if data and product.layout:  # from a picture of a whole panel, take its first board
                data = next(iter(editor.boards_in(product, data, "the golden board").values()))
            golden = None if data is None else products.add_golden(data, "the golden board")
        product = edit.save(golden=golden)
    log.info("Product %s now has golden board %s", name, golden)
    return product
