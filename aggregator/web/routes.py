"""What people may see of the fleet and do to it, from the page or the command line."""

from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from aggregator.records import KEEP_ROUNDS
from aggregator.service import Aggregator
from aggregator.web.answers import FleetStatus
from aggregator.web.overview import overview
from federation.errors import FederationError
from models.errors import ModelError
from service.access import Admin
from service.answers import Accepted


class _Body(BaseModel):
    # A misspelt key must not turn a rollback into one to another release.
    model_config = ConfigDict(extra="forbid")


class ChosenModel(_Body):
    """The model by its id, so that nobody approves a model that arrived after they had looked."""

    model: str = Field(max_length=64)


class Rollback(_Body):
    release: int | None = Field(default=None, strict=True)
    newest: int | None = Field(
        default=None, strict=True, description="Refuse unless this is still the newest release"
    )


class ClassToAdd(_Body):
    name: str = Field(max_length=200)


class ProposalBody(_Body):
    name: str = Field(max_length=200)


class Acceptance(ProposalBody):
    as_class: str | None = Field(
        default=None, max_length=200, description="A class, new or not. By default, the name itself"
    )


def add_fleet_routes(app: FastAPI, aggregator: Aggregator) -> None:
    router = APIRouter(prefix="/api", tags=["fleet"])

    @router.get("/status", response_model=FleetStatus)
    def status(rounds: Annotated[int, Query(ge=1, le=KEEP_ROUNDS)] = 30) -> dict[str, Any]:
        return overview(aggregator, rounds)

    @router.post("/rounds", status_code=202, response_model=Accepted)
    def open_round(_: Admin) -> dict[str, Any]:
        aggregator.open_round()
        return {}

    @router.post("/classes", status_code=202, response_model=Accepted)
    def add_class(_: Admin, new: ClassToAdd) -> dict[str, Any]:
        aggregator.add_class(new.name)
        return {}

    @router.post("/proposals/accept")
    def accept_proposal(person: Admin, proposal: Acceptance) -> dict[str, str | None]:
        as_class = proposal.as_class or proposal.name
        return {"class": aggregator.answer_proposal(proposal.name, as_class, person.name)}

    @router.post("/proposals/decline", response_model=Accepted)
    def decline_proposal(person: Admin, proposal: ProposalBody) -> dict[str, Any]:
        aggregator.answer_proposal(proposal.name, None, person.name)
        return {}

    @router.post("/candidate/approve")
    def approve(person: Admin, candidate: ChosenModel) -> dict[str, int]:
        return {"release": aggregator.approve(candidate.model, person.name)}

    @router.post("/candidate/reject", response_model=Accepted)
    def reject(person: Admin, candidate: ChosenModel) -> dict[str, Any]:
        aggregator.reject(candidate.model, person.name)
        return {}

    @router.post("/rollback")
    def roll_back(person: Admin, rollback: Rollback) -> dict[str, int]:
        return {"release": aggregator.roll_back(rollback.release, person.name, rollback.newest)}

    @router.post("/catch-up", status_code=202, response_model=Accepted)
    def catch_up(_: Admin) -> dict[str, Any]:
        aggregator.catch_up()
        return {}

    app.include_router(router)
    for kind in (FederationError, ModelError):
        app.add_exception_handler(kind, _explain)


def _explain(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 409)
