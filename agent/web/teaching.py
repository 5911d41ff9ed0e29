"""Teaching a product: its good boards, its outline and the versions of its reference."""

import logging
from dataclasses import asdict, replace
from typing import Annotated, Any

import cv2
import numpy as np
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from agent.station import Station
from agent.store.good_boards import GoodPicture
from agent.store.products import Product
from agent.store.references import variation_path
from agent.web.parameters import (
    IMAGE_BODY,
    MAX_IMAGE_BYTES,
    BoardQuery,
    Pixels,
    ProductName,
    Side,
    TheStation,
    find_board,
)
from agent.web.pictures import camera_picture, picture_response, stored_picture
from boards.errors import DataError
from boards.images import image_size, read_bytes
from models.reference import MAX_BOARDS
from service.access import Technician
from service.accounts import Person

log = logging.getLogger(__name__)
router = APIRouter(prefix="/products/{name}", tags=["teaching"])

_LEAST_OUTLINE_SHARE = 0.01


class NewOutline(BaseModel):
    """The board's edge, as a person corrected it."""

    model_config = ConfigDict(extra="forbid")

    corners: list[tuple[Pixels, Pixels]] = Field(
        min_length=3, max_length=200, description="In order, in the golden board's pixels"
    )


@router.get("/teaching")
def teaching(station: TheStation, name: ProductName) -> dict[str, Any]:
    """The good boards, the reference in use, and where teaching stands."""
    # The state is read first, so that "taught" never comes with the version before.
    status = station.teacher.status(name)
    product = station.catalogue.get(name)
    version = station.store.references.get(name, product.reference)
    findings = {board.sha256: board for board in version.boards} if version else {}

    def described(picture: GoodPicture) -> dict[str, Any]:
        found = findings.get(picture.sha256)
        return {
            **{key: getattr(picture, key) for key in ("sha256", "name", "author", "time")},
            "used": bool(found and not found.problem),
            "unusual": bool(found and found.unusual),
            "problem": found.problem if found else "",
        }

    return {
        **asdict(status),
        "product": asdict(product),
        "reference": version and {key: getattr(version, key) for key in ("id", "time", "outline")},
        "good_boards": [described(picture) for picture in station.store.good_boards.of(name)],
        "max_boards": MAX_BOARDS,
        "weights_problem": station.teacher.weights_problem(),
    }


@router.post("/teaching", status_code=204)
def retry_teaching(station: TheStation, _: Technician, name: ProductName) -> None:
    """Try again after a failure. Every other teaching starts by itself."""
    station.teacher.retry(station.catalogue.get(name).name)


@router.get("/references")
def reference_versions(
    station: TheStation, name: ProductName, limit: Annotated[int, Query(ge=1, le=1000)] = 50
) -> dict[str, Any]:
    """The versions that verdicts name, newest first, each with the boards it was taught from."""
    shown = ("id", "time", "model", "outline", "boards")
    versions = map(asdict, station.store.references.of(name, limit))
    return {"references": [{key: version[key] for key in shown} for version in versions]}


@router.get("/variation", response_class=Response)
def variation_map(station: TheStation, name: ProductName) -> Response:
    """How much each place varies among the good boards, as a heat map over the golden board."""
    reference = station.catalogue.get(name).reference
    path = variation_path(station.store.images.state_dir, reference) if reference else None
    return picture_response(path, None)


@router.put("/good-boards", max_body_size=MAX_IMAGE_BYTES, openapi_extra=IMAGE_BODY)
async def upload_good_board(
    station: TheStation,
    person: Technician,
    name: ProductName,
    request: Request,
    file_name: Annotated[str, Query(min_length=1, max_length=255)] = "upload",
) -> dict[str, bool]:
    """Add the image file in the body. `added` is false if the product has it already."""
    return await run_in_threadpool(_add, station, person, name, await request.body(), file_name)


@router.post("/good-boards")
def take_good_board(
    station: TheStation,
    person: Technician,
    name: ProductName,
    board: BoardQuery = None,
    golden: Annotated[bool, Query(description="The product's one golden board")] = False,
) -> dict[str, bool]:
    """Add a stored board or the golden board; with neither named, what the camera sees now."""
    if board:
        found = find_board(station, board)
        title = found.serial or found.source or f"board {board}"
        return _add(station, person, name, stored_picture(station, found), title)
    if not golden:
        return _add(station, person, name, camera_picture(station), "camera")
    product = station.catalogue.get(name)
    if product.reference or not product.golden:
        raise DataError(f"{name} has no photograph as its golden board")
    data = read_bytes(station.store.images.golden_path(product.golden))
    return _add(station, person, name, data, "golden board")


@router.get("/good-boards/{sha256}", response_class=Response)
def good_board_image(
    station: TheStation, name: ProductName, sha256: str, side: Side = None
) -> Response:
    """One good board's picture."""
    return picture_response(station.store.good_boards.path(_find(station, name, sha256)), side)


@router.delete("/good-boards/{sha256}", status_code=204)
def remove_good_board(
    station: TheStation, person: Technician, name: ProductName, sha256: str
) -> None:
    """With the last one, the product is no longer taught."""
    picture = _find(station, name, sha256)
    station.collector.remove(name, sha256)
    log.info("%s removed good board %r from %r", person.name, picture.name, name)


@router.delete("/good-boards", status_code=204)
def remove_good_boards(station: TheStation, person: Technician, name: ProductName) -> None:
    """Remove them all, and with them the reference."""
    station.collector.remove(name)
    log.info("%s removed all good boards from %r", person.name, name)


@router.put("/outline")
def correct_outline(
    station: TheStation, _: Technician, name: ProductName, new: NewOutline
) -> Product:
    """Only what lies inside the outline is compared with the good boards."""
    with station.catalogue.editing:
        product = station.catalogue.get(name)
        if not (product.reference and product.golden):
            raise DataError(f"{name} is not taught yet, so it has no outline to correct")
        width, height = image_size(station.store.images.golden_path(product.golden))
        corners = np.clip(new.corners, 0, (width, height))
        if cv2.contourArea(corners.astype(np.float32)) < _LEAST_OUTLINE_SHARE * width * height:
            raise DataError(f"the outline encloses almost none of the {width}x{height} picture")
        outline = tuple((x, y) for x, y in corners.round(1).tolist())
        return _save(station, replace(product, outline=outline, notice=""))


@router.delete("/outline")
def find_outline(station: TheStation, _: Technician, name: ProductName) -> Product:
    """Go back to the outline that teaching finds by itself."""
    with station.catalogue.editing:
        return _save(station, replace(station.catalogue.get(name), outline=None))


def _add(station: Station, person: Person, name: str, data: bytes, title: str) -> dict[str, bool]:
    if added := station.collector.add(name, data, title, person.name):
        log.info("%s added good board %r to %r", person.name, title, name)
    return {"added": added}


def _find(station: Station, name: str, sha256: str) -> GoodPicture:
    for picture in station.store.good_boards.of(name):
        if picture.sha256 == sha256:
            return picture
    raise HTTPException(404, f"{name} has no such good board")


def _save(station: Station, product: Product) -> Product:
    station.catalogue.save(product)
    station.teacher.wake()
    return product
