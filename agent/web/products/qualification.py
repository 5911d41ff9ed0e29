"""Qualifying a product on the station's own labelled boards."""

import logging
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse, HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from agent.products.qualifier import SAMPLING_NOTE, QualifierBusy
from agent.web.common.dependencies import QualifierDep
from agent.web.common.parameters import ProductName
from agent.web.products.answers import QualificationStatus
from models.evaluation.particulars import Particulars
from service.access import Technician
from service.answers import Null

log = logging.getLogger(__name__)
router = APIRouter(prefix="/products/{name}/qualification", tags=["qualification"])

# The report is one file with its style inside, which the pages' own policy forbids.
_REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'none'"
)

Limit = Annotated[float | None, Field(ge=1e-9, lt=1, description="A share: 0.01 is 1%")]


class Claims(BaseModel):
    """The rates that the boards should show, if any, and what the report should say of them."""

    model_config = ConfigDict(extra="forbid")

    max_escapes: Limit = None
    max_false_rejects: Limit = None
    revision: str = Field(default="", max_length=200)
    camera: str = Field(default="", max_length=200, description="By default, from the config")


@router.get("", response_model=QualificationStatus)
def qualification(qualifier: QualifierDep, name: ProductName) -> dict[str, Any]:
    """How a run stands. `outcome` is the last one's, as `fedaoi qualify --json` gives it."""
    return qualifier.status(name) | {"note": SAMPLING_NOTE}


@router.post("", status_code=202, response_model=Null)
def start_qualification(
    qualifier: QualifierDep, person: Technician, name: ProductName, claims: Claims | None = None
) -> None:
    """Inspect the product's labelled boards again, with its present settings."""
    claims = claims or Claims()
    asked = Particulars(name, claims.revision, camera=claims.camera, author=person.name)
    try:
        qualifier.start(asked, claims.max_escapes, claims.max_false_rejects)
    except QualifierBusy as busy:
        raise HTTPException(409, str(busy)) from None
    log.info("%s began to qualify %r", person.name, name)


@router.delete("", status_code=204)
def cancel_qualification(qualifier: QualifierDep, _: Technician, name: ProductName) -> None:
    """Stop the run. The last outcome stays."""
    qualifier.cancel(name)


@router.get("/report", response_class=HTMLResponse)
def qualification_report(qualifier: QualifierDep, name: ProductName) -> Response:
    """The last report: one page that can be saved as it is."""
    if not (path := qualifier.report_path(name)).is_file():
        raise HTTPException(404, f"{name} has not been qualified yet")
    return FileResponse(path, headers={"Content-Security-Policy": _REPORT_POLICY})
