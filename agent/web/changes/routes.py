"""The audit trail, and going back to any earlier state in it."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request

from agent.products.versions import BeforeOrAfter
from agent.store.changes import Change
from agent.web.changes.answers import ChangeLog, Preview
from agent.web.changes.going_back import Plan, Planner
from agent.web.common.dependencies import ProductsDep, StoreDep
from agent.web.common.parameters import Text
from federation.errors import FederationError
from models.errors import ModelError
from service.access import Technician
from service.accounts import Role

router = APIRouter(prefix="/changes", tags=["changes"])

_FOR_ADMINS = ("shadow", "model")


def _find_change(
    store: StoreDep, person: Technician, change_id: Annotated[int, Path(ge=1, lt=2**63)]
) -> Change:
    if (change := store.changes.get(change_id)) is None:
        raise HTTPException(404, f"there is no change {change_id}")
    if change.kind in _FOR_ADMINS and not person.role.includes(Role.ADMIN):
        raise HTTPException(403, "this needs the admin role")
    return change


def _planner(request: Request, products: ProductsDep, person: Technician) -> Iterator[Planner]:
    """The files that a plan counts on are kept until the request ends."""
    try:
        with products.keeping_files():
            yield Planner(request.app.state.station, request.app.state.learning, person.name)
    except (FederationError, ModelError) as error:
        raise HTTPException(409, str(error)) from None


ChangeDep = Annotated[Change, Depends(_find_change)]
PlannerDep = Annotated[Planner, Depends(_planner, scope="function")]
StateQuery = Annotated[
    BeforeOrAfter, Query(description="Just `before` the change, or just `after` it")
]
Fingerprint = Annotated[str, Query(description="That of the preview, which must still hold")]


@router.get("", response_model=ChangeLog)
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


@router.get("/{change_id}/undo", response_model=Preview)
def preview_undo(change: ChangeDep, planner: PlannerDep) -> dict[str, Any]:
    """Say what taking this change back would do."""
    return _preview(planner.undo(change))


@router.post("/{change_id}/undo", status_code=204)
def undo(change: ChangeDep, planner: PlannerDep, fingerprint: Fingerprint = "") -> None:
    """Take back this change alone, and keep later ones. That is a new change."""
    _carry_out(planner.undo(change), fingerprint)


@router.get("/{change_id}/restore", response_model=Preview)
def preview_restore(
    change: ChangeDep, planner: PlannerDep, state: StateQuery = "after"
) -> dict[str, Any]:
    """Say what restoring would do."""
    return _preview(planner.restore(change, state))


@router.post("/{change_id}/restore", status_code=204)
def restore(
    change: ChangeDep,
    planner: PlannerDep,
    state: StateQuery = "after",
    fingerprint: Fingerprint = "",
) -> None:
    """Make the whole product or setting as it was then. That is a new change."""
    _carry_out(planner.restore(change, state), fingerprint)


def _preview(plan: Plan) -> dict[str, Any]:
    return {
        "steps": [step._asdict() for step in plan.steps],
        "consequences": plan.consequences,
        "fingerprint": plan.fingerprint,
    }


def _carry_out(plan: Plan, fingerprint: str) -> None:
    if fingerprint not in ("", plan.fingerprint):
        raise HTTPException(412, "Something has changed since this was shown, so nothing was done.")
    plan.carry_out()
