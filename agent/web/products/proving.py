"""A product's proof on its challenge set, the changes that it holds, and gathered false calls."""

import sys
from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from agent.products.proof import Escape, Unjudged, Widening
from agent.store.changes import Change
from agent.store.products import Zone
from agent.web.common.dependencies import FalseCallsDep, NamingDep, ProductsDep, ProverDep, StoreDep
from agent.web.common.parameters import ProductName
from service.access import Technician

router = APIRouter(prefix="/products/{name}", tags=["proving"])

_RECENT_PROOFS = 50


class RecordedProof(BaseModel):
    """A proof from the audit trail. The counts are of boards, as they fare after the change."""

    id: int
    time: float
    author: str
    outcome: Literal["passed", "held", "approved", "lost"]
    model: str
    classifier: str | None = Field(default=None, description="Given if only the names would change")
    faulty: int
    caught: int
    good: int
    false_rejects: int
    escapes: list[Escape]
    unjudged: list[Unjudged] = []
    widening: list[Widening]

    @classmethod
    def of(cls, change: Change) -> "RecordedProof":
        """Read an entry of the kind `proof` or `model_proof`."""
        return cls.model_validate(asdict(change) | change.after)


class Proving(BaseModel):
    """Where the changes to a product stand."""

    state: Literal["live", "waiting", "proving", "held", "failed"]
    progress: float
    problem: str
    last: RecordedProof | None
    held_model: RecordedProof | None = Field(description="Of a model or names that wait for it")
    is_losing: bool = Field(description="Whether by `last` the live model loses known faults")


class OfferedBoard(BaseModel):
    """A board that is worth adding as good, with the place in its own picture."""

    board: int
    places: list[Zone]


class GatheredCalls(BaseModel):
    """The place at which most false calls lie, in the golden board's pixels."""

    xyxy: Zone
    designator: str
    boards: int
    offered: list[OfferedBoard]


@router.get("/proof")
def proof(
    store: StoreDep,
    products: ProductsDep,
    prover: ProverDep,
    naming: NamingDep,
    request: Request,
    name: ProductName,
) -> Proving:
    """Whether the saved settings are on the line, and what their proof found."""
    status = prover.status(owner := products.get(name).owner)

    def is_waiting(proof: RecordedProof) -> bool:
        if proof.classifier is not None:
            return naming.is_losing(proof.classifier, owner)
        return proof.outcome == "held" and request.app.state.learning.is_waiting(proof.model)

    # The proofs of later names must not hide that of a model which still waits.
    entries = store.changes.page("model_proof", owner, sys.maxsize, _RECENT_PROOFS)
    return Proving(
        state=status.state,
        progress=status.progress,
        problem=status.problem,
        last=RecordedProof.of(status.last) if status.last else None,
        held_model=next(filter(is_waiting, map(RecordedProof.of, entries)), None),
        is_losing=status.is_losing,
    )


@router.post("/proof/approve", status_code=204)
def approve_change(
    products: ProductsDep,
    prover: ProverDep,
    person: Technician,
    name: ProductName,
    proof: Annotated[int, Query(description="The id of the proof that holds the change")],
) -> None:
    """Put a held change on the line, or keep the live model, although faulty boards will pass."""
    prover.approve(products.get(name).owner, proof, person.name)


@router.post("/proof/discard", status_code=204)
def discard_change(
    products: ProductsDep, prover: ProverDep, person: Technician, name: ProductName
) -> None:
    """Drop every change that waits, and go back to the settings and good boards on the line."""
    prover.discard(products.get(name).owner, person.name)


@router.get("/false-calls")
def gathered_false_calls(
    products: ProductsDep, false_calls: FalseCallsDep, name: ProductName
) -> GatheredCalls | None:
    """The place where false calls gather, if any, and the boards that are best added as good."""
    if not (found := false_calls.cluster(products.live(name))):
        return None
    offered = [OfferedBoard(board=one.id or 0, places=[place]) for one, place in found.offered]
    return GatheredCalls(
        xyxy=found.xyxy, designator=found.designator, boards=found.count, offered=offered
    )
