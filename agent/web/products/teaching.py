"""Teaching a product: its good boards, its outline and the versions of its reference."""

import logging
from dataclasses import asdict, replace
from typing import Annotated, Any

import cv2
import numpy as np
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from agent.store.good_boards import StoredGoodBoard
from agent.store.products import Product
from agent.store.references import variation_path
from agent.web.common.dependencies import (
    GoodBoardsDep,
    ProductsDep,
    SourcesDep,
    StoreDep,
    TeacherDep,
)
from agent.web.common.parameters import (
    IMAGE_BODY,
    MAX_IMAGE_BYTES,
    BoardQuery,
    LongestSide,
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
from agent.web.products.answers import ReferenceVersions, Teaching
from agent.web.products.bodies import NewOutline
from agent.web.products.editing import EditDep
from boards.errors import DataError
from boards.images import image_size, read_bytes
from models.reference import MAX_BOARDS
from service.access import Technician
from service.accounts import Person
from service.answers import Jpeg

log = logging.getLogger(__name__)
router = APIRouter(prefix="/products/{name}", tags=["teaching"])

_LEAST_OUTLINE_SHARE = 0.01


@router.get("/teaching", response_model=Teaching)
def teaching(
    store: StoreDep, products: ProductsDep, teacher: TeacherDep, name: ProductName
) -> dict[str, Any]:
    """The good boards, the reference, and where teaching stands.

    `line_problem` says why the product's reference cannot judge boards, if that is so.
    """
    # The state is read first, so that "taught" never comes with the version before.
    status = teacher.status(name)
    product = products.get(name)
    version = store.references.get(name, product.reference)
    is_in_doubt = product.reference and status.state != "taught"
    findings = {board.sha256: board for board in version.boards} if version else {}

    def described(picture: StoredGoodBoard) -> dict[str, Any]:
        found = findings.get(picture.sha256)
        return {
            **{key: getattr(picture, key) for key in ("sha256", "name", "author", "time")},
            "confirmed": picture.confirmed,
            "places": found.places if found else (),
            "used": bool(found and not found.problem),
            "unusual": bool(found and found.unusual),
            "problem": found.problem if found else "",
        }

    return {
        **asdict(status),
        "line_problem": products.load_settings(product).problem if is_in_doubt else "",
        "product": asdict(product),
        "on_line": product.name == products.active,
        "reference": version and {key: getattr(version, key) for key in ("id", "time", "outline")},
        "good_boards": [described(picture) for picture in store.good_boards.of(name)],
        "max_boards": MAX_BOARDS,
        "weights_problem": teacher.weights_problem(),
    }


@router.post("/teaching", status_code=204)
def retry_teaching(
    products: ProductsDep, teacher: TeacherDep, _: Technician, name: ProductName
) -> None:
    """Try again after a failure. Every other teaching starts by itself."""
    teacher.retry(products.get(name).name)


@router.get("/references", response_model=ReferenceVersions)
def reference_versions(
    store: StoreDep, name: ProductName, limit: Annotated[int, Query(ge=1, le=1000)] = 50
) -> dict[str, Any]:
    """The versions that verdicts name, newest first, each with the boards it was taught from."""
    shown = ("id", "time", "model", "outline", "boards")
    versions = map(asdict, store.references.of(name, limit))
    return {"references": [{key: version[key] for key in shown} for version in versions]}


@router.get("/variation", response_class=Jpeg)
def variation_map(store: StoreDep, products: ProductsDep, name: ProductName) -> Response:
    """How much each place varies among the good boards, as a heat map over the golden board."""
    reference = products.get(name).reference
    path = variation_path(store.images.state_dir, reference) if reference else None
    return picture_response(path, None)


@router.put("/good-boards", max_body_size=MAX_IMAGE_BYTES, openapi_extra=IMAGE_BODY)
async def upload_good_board(
    good_boards: GoodBoardsDep,
    person: Technician,
    name: ProductName,
    request: Request,
    file_name: Annotated[str, Query(min_length=1, max_length=255)] = "upload",
) -> dict[str, bool]:
    """Add the image file in the body, or each board of a panel. `added` tells if any is new."""
    return await run_in_threadpool(_add, good_boards, person, name, await request.body(), file_name)


@router.post("/good-boards")
def take_good_board(
    store: StoreDep,
    products: ProductsDep,
    sources: SourcesDep,
    good_boards: GoodBoardsDep,
    person: Technician,
    name: ProductName,
    board: BoardQuery = None,
    golden: Annotated[bool, Query(description="The product's one golden board")] = False,
) -> dict[str, bool]:
    """Add a stored board or the golden board; with neither named, what the camera sees now."""
    if board:
        found = find_board(store, board)
        title = found.serial or found.source or f"board {board}"
        return _add(good_boards, person, name, stored_picture(store, found), title)
    product = products.get(name)
    if not golden:
        return _add(
            good_boards, person, name, camera_picture(camera_of(sources, product)), "camera"
        )
    if product.reference or not product.golden:
        raise DataError(f"{name} has no photograph as its golden board")
    data = read_bytes(store.images.golden_path(product.golden))
    return _add(good_boards, person, name, data, "golden board")


@router.get("/good-boards/{sha256}", response_class=Jpeg)
def good_board_image(
    store: StoreDep, name: ProductName, sha256: str, side: LongestSide = None
) -> Response:
    """One good board's picture."""
    return picture_response(store.good_boards.path(_find(store, name, sha256)), side)


@router.post("/good-boards/{sha256}/confirm", status_code=204)
def confirm_good_board(
    store: StoreDep, good_boards: GoodBoardsDep, person: Technician, name: ProductName, sha256: str
) -> None:
    """Teach a board that was left out for being unlike the rest. What is odd on it then passes."""
    picture = _find(store, name, sha256)
    good_boards.confirm(name, sha256, person.name)
    log.info("%s confirmed good board %r of %r", person.name, picture.name, name)


@router.delete("/good-boards/{sha256}", status_code=204)
def remove_good_board(
    store: StoreDep, good_boards: GoodBoardsDep, person: Technician, name: ProductName, sha256: str
) -> None:
    """Remove one good board.

    After the last one, boards get `error` until others are taught, or all are removed at once.
    """
    picture = _find(store, name, sha256)
    good_boards.remove(name, sha256, person.name)
    log.info("%s removed good board %r from %r", person.name, picture.name, name)


@router.delete("/good-boards", status_code=204)
def remove_good_boards(good_boards: GoodBoardsDep, person: Technician, name: ProductName) -> None:
    """Remove all good boards, and with them the reference."""
    good_boards.remove(name, None, person.name)
    log.info("%s removed all good boards from %r", person.name, name)


@router.put("/outline")
def correct_outline(
    store: StoreDep,
    products: ProductsDep,
    teacher: TeacherDep,
    edit: EditDep,
    new: NewOutline,
) -> Product:
    """Set the board's outline. Only what lies inside it is compared with the good boards."""
    with products.editing:
        product = products.get(edit.name)
        if not (product.reference and product.golden):
            raise DataError(f"{edit.name} is not taught yet, so it has no outline to correct")
        width, height = image_size(store.images.golden_path(product.golden))
        corners = np.clip(new.corners, 0, (width, height))
        if cv2.contourArea(corners.astype(np.float32)) < _LEAST_OUTLINE_SHARE * width * height:
            raise DataError(f"the outline encloses almost none of the {width}x{height} picture")
        outline = tuple((x, y) for x, y in corners.round(1).tolist())
        product = replace(edit.applied(product, outline=outline), notice="")
        product = products.save(product, edit.author)
    teacher.wake()
    return product


@router.delete("/outline")
def find_outline(teacher: TeacherDep, edit: EditDep) -> Product:
    """Go back to the outline that teaching finds by itself."""
    product = edit.save(outline=None)
    teacher.wake()
    return product


def _add(
    good_boards: GoodBoardsDep, person: Person, name: str, data: bytes, title: str
) -> dict[str, bool]:
    with decoding:
        added = good_boards.add(name, data, title, person.name)
    if added:
        log.info("%s added good board %r to %r", person.name, title, name)
    return {"added": added > 0}


def _find(store: StoreDep, name: str, sha256: str) -> StoredGoodBoard:
    for picture in store.good_boards.of(name):
        if picture.sha256 == sha256:
            return picture
    raise HTTPException(404, f"{name} has no such good board")
