"""The names of faults: finding one, renaming and merging, and proposing one to the fleet."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from agent.web.dependencies import ConfigDep, VocabularyDep
from agent.web.parameters import Text
from boards.errors import DataError
from models.inspector import RESERVED_LABELS
from service.access import Admin, Technician

router = APIRouter(prefix="/names", tags=["labelling"])


class _Named(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(max_length=200)


class Rename(_Named):
    """If `to` is in use, the two are merged."""

    to: str = Field(max_length=200)


class Proposal(_Named):
    """Only the name leaves the station."""

    sent: bool = True


@router.get("")
def list_names(config: ConfigDep, vocabulary: VocabularyDep) -> dict[str, Any]:
    """Every name in use, and how a new one becomes a class here."""
    learning = config.learning
    mode = "off" if not learning.enabled else "federated" if learning.broker else "alone"
    names = list(map(asdict, vocabulary.describe()))
    return {"names": names, "mode": mode, "new_class_boards": learning.alone.new_class_boards}


@router.get("/like")
def similar_names(vocabulary: VocabularyDep, text: Text = "") -> dict[str, Any]:
    """The names in use that are like a text, and the `new` name that it would be otherwise."""
    if not text.strip():
        return {"similar": vocabulary.offered(), "new": None, "problem": ""}
    similar, new, problem = vocabulary.similar(text), None, ""
    try:
        new = vocabulary.resolve(text)
    except DataError as error:
        problem = str(error)
    if new and new in (*vocabulary.offered(), *RESERVED_LABELS):
        similar, new = list(dict.fromkeys([new, *similar])), None
    return {"similar": similar, "new": new, "problem": problem}


@router.post("/rename")
def rename(vocabulary: VocabularyDep, person: Technician, rename: Rename) -> dict[str, int]:
    """Labels and new verdicts go by the new name. Undo the `change` to take it back."""
    return {"change": vocabulary.rename(rename.name, rename.to, person.name)}


@router.post("/propose", status_code=204)
def propose(
    config: ConfigDep, vocabulary: VocabularyDep, person: Admin, proposal: Proposal
) -> None:
    """Send a new name to the fleet's admin, or stop sending it."""
    if not (config.learning.enabled and config.learning.broker):
        raise DataError("this station is in no fleet")
    vocabulary.send(proposal.name, person.name, proposal.sent)
