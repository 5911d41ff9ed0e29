"""The audit trail, and going back to any earlier state in it."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Request

from agent.learning.service import Learning
from agent.products.versions import State, restore_product
from agent.station import Station
from agent.store.changes import Change
from agent.web.common.dependencies import StoreDep
from agent.web.common.parameters import Text
from boards.errors import DataError
from federation.errors import FederationError
from models.errors import ModelError
from service.access import Technician
from service.accounts import Role

router = APIRouter(prefix="/changes", tags=["changes"])

_FOR_ADMINS = ("shadow", "model")


@router.get("")
def list_changes(
    store: StoreDep,
    kind: Text = "",
    subject: Text = "",
    below: Annotated[int, Query(ge=1, lt=2**63, description="Only lower ids")] = 2**63 - 1,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> dict[str, Any]:
    """Who changed what and when, with the value before and after. Newest first."""
    found = store.changes.page(kind, subject, below, limit + 1)
    return {"changes": list(map(asdict, found[:limit])), "more": len(found) > limit}


@router.post("/{change_id}/restore", status_code=204)
def restore(
    request: Request,
    person: Technician,
    change_id: Annotated[int, Path(ge=1, lt=2**63)],
    state: Annotated[State, Query(description="`before` undoes it")] = "after",
) -> None:
    """Make things as they were before or after a change. That is a new change."""
    station: Station = request.app.state.station
    if (change := station.store.changes.get(change_id)) is None:
        raise HTTPException(404, f"there is no change {change_id}")
    if change.kind in _FOR_ADMINS and not person.role.includes(Role.ADMIN):
        raise HTTPException(403, "this needs the admin role")
    try:
        _restore(station, request.app.state.learning, change, state, person.name)
    except (FederationError, ModelError) as error:
        raise HTTPException(409, str(error)) from None


def _restore(station: Station, learning: Learning, change: Change, state: State, by: str) -> None:
    match change.kind, getattr(change, state):
        case _, None:
            raise DataError(f"there was none {state} this change")
        case "product", _:
            restore_product(station.store, station.products, station.teacher, change, state, by)
        case "active", name:
            station.pipeline.switch_product(name, by)
        case "lot", lot:
            station.line.set_lot(lot, by)
        case "shadow", value:
            station.line.set_shadow(value["shadow"], by)
        case "model", model_id:
            learning.restore(station.store.models.open(model_id), by)
        case "name", _ if state == "before":
            station.vocabulary.take_back(change, by)
        case _:
            raise DataError("this kind of change cannot be restored by itself")
