"""What is switched while the line runs, the first steps of a new station, and camera set-up."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from agent.capture.serials import MAX_LENGTH, tidy
from agent.monitoring.first_steps import first_steps
from agent.web.common.dependencies import (
    CameraDep,
    LineDep,
    PipelineDep,
    ProductsDep,
    QualifierDep,
    ScreenDep,
    StoreDep,
)
from agent.web.common.parameters import ProductName
from agent.web.line.answers import Guide
from models.image_quality.setup import set_up_measures
from service.access import Admin, Operator, Technician

router = APIRouter(tags=["line"])


class Shadow(BaseModel):
    """Whether to run in shadow mode, where verdicts are recorded and no board is rejected."""

    shadow: bool


class Lot(BaseModel):
    """A lot or work order. Empty for none."""

    lot: str = Field(max_length=MAX_LENGTH)


@router.put("/shadow", status_code=204)
def switch_shadow(line: LineDep, person: Admin, wanted: Shadow) -> None:
    """Switch shadow mode from the next board. That is recorded, and lasts through a restart."""
    line.set_shadow(wanted.shadow, person.name)


@router.put("/lot", status_code=204)
def set_lot(line: LineDep, person: Operator, wanted: Lot) -> None:
    """Set the lot of the next boards, unless the PLC or a caller names theirs."""
    line.set_lot(tidy(wanted.lot), person.name)


@router.delete("/products/{name}/usual-pictures", status_code=204)
def forget_usual_pictures(
    pipeline: PipelineDep, products: ProductsDep, _: Technician, name: ProductName
) -> None:
    """Learn again what an untaught product's pictures look like, as after a change of light."""
    for view in products.views(name):
        pipeline.usual_pictures.forget(view.name)


@router.get("/first-steps", response_model=Guide)
def show_first_steps(
    store: StoreDep,
    products: ProductsDep,
    line: LineDep,
    qualifier: QualifierDep,
    screen: ScreenDep,
    camera: CameraDep,
) -> dict[str, Any]:
    """The product that is being set up, and its steps. `shown` is false once none is left."""
    last = screen.last_board
    has_picture = bool((last and last.image) or (camera and camera.live_frame()))
    found = first_steps(store, products, qualifier, line.shadow, has_picture)
    is_over = all(found.steps.values()) or store.changes.first("guide")
    return asdict(found) | {"shown": not is_over}


@router.delete("/first-steps", status_code=204)
def hide_first_steps(store: StoreDep, person: Technician) -> None:
    """Hide the first steps for good."""
    store.changes.add(person.name, "guide", True, False)


@router.get("/camera/measures")
def camera_measures(camera: CameraDep, _: Technician) -> dict[str, float]:
    """The focus and exposure of the camera's newest frame."""
    if not (frame := camera and camera.live_frame()):
        raise HTTPException(503, "there is no live picture")
    return set_up_measures(frame.image)
