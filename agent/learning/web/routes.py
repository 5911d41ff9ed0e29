"""Anyone at the station may see its models. Changing what the line runs takes an admin."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, HTTPException
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from agent.learning.service import Learning
from agent.learning.web.answers import GainsByClass, LearningStatus
from federation.errors import FederationError
from models.errors import ModelError
from service.access import Admin, Technician
from service.web import add_page

_HERE = Path(__file__).parent


class Choice(BaseModel):
    """A model by its id, so that nobody acts on one that arrived after they had looked."""

    model: str = Field(max_length=64)


class Pin(BaseModel):
    pinned: bool
    live: str | None = Field(
        default=None, max_length=64, description="Refuse unless this is still the live model"
    )
    waiting: str | None = Field(
        default=None, max_length=64, description="With `live`: the model that waits, if any"
    )


class NewClass(BaseModel):
    name: str = Field(max_length=200)


def _explain_refusals() -> Iterator[None]:
    try:
        yield
    except (FederationError, ModelError) as error:
        raise HTTPException(409, str(error)) from None


def model_router(learning: Learning) -> APIRouter:
    """The Model page and its routes."""
    api = APIRouter(prefix="/api/model", tags=["model"], dependencies=[Depends(_explain_refusals)])

    @api.get("", response_model=LearningStatus)
    def status() -> dict[str, Any]:
        return learning.status()

    @api.get("/gains", response_model=GainsByClass)
    def gains() -> dict[str, Any]:
        return learning.gains.report()

    @api.post("/approve", status_code=204)
    def approve(person: Admin, choice: Choice) -> None:
        learning.approve(choice.model, person.name)

    @api.post("/reject", status_code=204)
    def reject(person: Admin, choice: Choice) -> None:
        learning.reject(choice.model, person.name)

    @api.put("/pin", status_code=204)
    def pin(person: Admin, pin: Pin) -> None:
        learning.pin(pin.pinned, person.name, (pin.live, pin.waiting) if pin.live else None)

    @api.post("/rollback", status_code=204)
    def roll_back(person: Admin, choice: Choice) -> None:
        learning.roll_back(person.name, choice.model)

    @api.post("/rounds", status_code=204)
    def request_round(_: Technician) -> None:
        learning.request_round()

    @api.post("/classes", status_code=204)
    def add_class(_: Admin, new: NewClass) -> None:
        learning.add_class(new.name)

    router = APIRouter()
    router.include_router(api)
    add_page(router, "/model", _HERE / "templates" / "model.html")
    router.mount("/static/model", StaticFiles(directory=_HERE / "static"))
    return router
